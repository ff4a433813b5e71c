package config

// ConnectorSpec holds the settings of a read connector.
type ConnectorSpec struct{}

var folderKeys = []string{"path", "url"}

func (e *entry) readFolder() {
	e.readURL(e.node.get("url"))
	if e.backend.Name == manualName && e.node.get("path") == nil {
		return
	}
	if path := e.needed(e.require("path")); path != "" {
		e.backend.Path = resolvePath(e.base, path)
	}
}

// connectors returns a backend for each entry under connectors. Their names differ from those of others.
func (r *reader) connectors(list *node, _ []Backend, _ Limits) []Backend {
	if list != nil {
		r.warn(list, "%q is unsupported by this version and is ignored", list.key)
	}
	return nil
}
