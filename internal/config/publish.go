package config

// Publication lists the tools that one web site offers its visitors.
type Publication struct {
	// Origin is as browsers send it.
	Origin string
	// Tools are "<backend>/<tool>", without wildcards. Only those that read are offered.
	Tools []string
}

func (r *reader) publications(list *node) []Publication {
	if list != nil {
		r.fault(list, "%q is unsupported by this version", list.key)
	}
	return nil
}
