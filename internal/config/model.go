package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index/embedding"
	"github.com/sandmesh/sandmesh/internal/config/variables"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/web"
)

var endpointKeys = []string{"url", "name", "api_key_env"}

// model reads discovery.model, after the secrets file.
func (r *File) model(n *document.Node) embedding.Spec {
	if n.Is(document.Object) {
		return r.endpoint(n)
	}
	text, ok := r.setting(n)
	path := document.ResolvePath(r.Base, text)
	switch info, err := os.Stat(path); {
	case !ok, slices.Contains([]string{"off", "false", "no", "none"}, strings.ToLower(text)):
	case text == "":
		return embedding.Spec{Name: embedding.DefaultModel}
	case strings.Contains(text, "://"):
		r.Fault(n, `"model" cannot be an address; write owner/model for one on Hugging Face, `+
			`or {url: ..., name: ...} for an embeddings endpoint`)
	// As in Hugging Face's libraries, a folder that exists comes before a model of the same name.
	case err == nil && info.IsDir(), strings.Contains(filepath.ToSlash(text), "/") && !embedding.IsName(text):
		return embedding.Spec{Folder: path}
	case embedding.IsName(text):
		return embedding.Spec{Name: text}
	default:
		r.Fault(n, `"model" must be a name with its owner, such as %s, a folder, {url, name, api_key_env}, or off`,
			embedding.DefaultModel)
	}
	return embedding.Spec{}
}

func (r *File) endpoint(n *document.Node) embedding.Spec {
	r.CheckKeys(n, endpointKeys)
	spec := embedding.Spec{URL: r.requiredSetting(n, "url"), Name: r.requiredSetting(n, "name")}
	r.holdParts(`"model"`, "", spec.URL)
	address := web.ParseURL(spec.URL)
	if address == nil && spec.URL != "" {
		r.Fault(n.Get("url"), `"url" must be an address such as https://api.openai.com/v1`)
	}
	key := n.Get("api_key_env")
	name := r.Text(key)
	if name == "" {
		return spec
	}
	spec.APIKey = strings.TrimSpace(r.Variable(name))
	r.hold("the variable "+name, spec.APIKey)
	switch {
	case !variables.IsName(name):
		r.Fault(key, `"api_key_env" must be the bare name of a variable, such as OPENAI_API_KEY, and not the key`)
	case spec.APIKey == "":
		// Not a fault, since commands that never search read this file too.
		r.Warn(key, `the variable that "api_key_env" names is not set, so the model is off and search is lexical`)
		return embedding.Spec{}
	case address != nil && address.Scheme == "http" && !web.IsLoopback(address):
		r.Warn(n.Get("url"), `"url" is not https, so whoever can see traffic to it can read the key`)
	}
	return spec
}
