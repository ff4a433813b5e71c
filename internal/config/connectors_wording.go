package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ConnectorMessages are the fixed sentences of a connector's results. An operator's own may use the same {names}.
var ConnectorMessages = map[string]string{
	"no_hits":      `Nothing matches "{query}" in {scope}. Try other or fewer words.`,
	"empty_query":  "The query is empty. Give some words to look for in {scope}.",
	"empty_list":   "There is nothing to list in {scope}.",
	"empty_page":   "This page of {scope} is empty, but there is more. Call again with next_cursor.",
	"not_found":    `There is no item with the id "{id}" in {scope}. Take an id from search or list.`,
	"denied":       "Access to {scope} was denied. Tell the user, and do not try again.",
	"rate_limited": "The source of {scope} takes no more requests for now. Tell the user, and do not try again at once.",
	"timeout":      "There was no answer from {scope} within {timeout}. Try again later, or ask for less.",
	"stale_cursor": "The cursor is not from this request, or the content of {scope} has changed since. Start again without a cursor.",
	"left_out":     "Items left out because they lack an id or a link, or do not fit: {count}.",
	"indexing":     "The index of {scope} is still being built, so hits may be missing. Search again in a few seconds. Documents not yet read: {count}.",
	"incomplete":   "The source cut its answer short, so items may be missing.",
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (e *entry) readMessages(n *node) {
	e.checkKeys(n, slices.Sorted(maps.Keys(ConnectorMessages)))
	for _, message := range e.members(n) {
		text := strings.TrimSpace(e.text(message))
		usual, known := ConnectorMessages[message.key]
		if !known || text == "" {
			continue
		}
		allowed := slices.Compact(slices.Sorted(slices.Values(placeholder.FindAllString(usual+"{scope}", -1))))
		if slices.ContainsFunc(placeholder.FindAllString(text, -1), func(name string) bool { return !slices.Contains(allowed, name) }) {
			e.fault(message, "the message %q can use only %s", message.key, strings.Join(allowed, " and "))
		}
		if message.key == "no_hits" && (!strings.Contains(text, "{query}") || !strings.Contains(text, "{scope}")) {
			e.fault(message, `the message "no_hits" must name {query} and {scope}`)
		}
		put(&e.backend.Connector.Messages, message.key, text)
	}
}

// Filter is an optional argument of search and list.
type Filter struct {
	Name, Description string
	// Type is that of JSON Schema.
	Type string
	// Values, if there are any, are the only ones that a string may have.
	Values []string
}

var (
	filterKeys  = []string{"description", "type", "enum"}
	filterTypes = []string{"string", "integer", "number", "boolean"}
	filterName  = regexp.MustCompile(`^[A-Za-z]\w{0,63}$`)
	ownNames    = []string{"query", "id", "parent", "limit", "cursor"}
)

// Parameters returns the names of a tool's arguments, in the order that it shows them.
func (c *ConnectorSpec) Parameters(tool string) []string {
	var filters []string
	for _, filter := range c.Filters {
		filters = append(filters, filter.Name)
	}
	switch tool {
	case "search":
		return slices.Concat([]string{"query"}, filters, []string{"limit"})
	case "list":
		return slices.Concat([]string{"parent"}, filters, []string{"limit", "cursor"})
	}
	return []string{"id", "cursor"}
}

func (e *entry) readFilters(n *node) {
	if n != nil && n.kind == listNode {
		e.fault(n, `"filters": got a list, want a mapping, as in "status: What the filter means"`)
		return
	}
	for _, n := range e.members(n) {
		if !filterName.MatchString(n.key) || slices.Contains(ownNames, n.key) {
			e.fault(n, "the filter %s needs a name of letters, digits and _ that is none of %s", label(n), strings.Join(ownNames, ", "))
		}
		filter := Filter{Name: n.key, Type: "string", Description: n.text}
		if n.kind != scalarNode {
			e.checkKeys(n, filterKeys)
			filter.Description, filter.Values = e.text(n.get("description")), e.texts(n.get("enum"))
		}
		if kind := n.get("type"); !kind.absent() {
			if filter.Type = e.text(kind); !slices.Contains(filterTypes, filter.Type) {
				e.fault(kind, "the type of a filter must be one of %s", strings.Join(filterTypes, ", "))
			}
		}
		if len(filter.Values) > 0 && filter.Type != "string" {
			e.fault(n, `"enum" applies only to a filter of type string`)
		}
		filter.Description = strings.TrimSpace(filter.Description)
		e.backend.Connector.Filters = append(e.backend.Connector.Filters, filter)
	}
}
