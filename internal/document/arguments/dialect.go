package arguments

import "regexp"

// eachSubschema visits every object in a schema that is itself a schema, parents first.
func eachSubschema(node any, visit func(map[string]any)) {
	switch n := node.(type) {
	case []any:
		for _, item := range n {
			eachSubschema(item, visit)
		}
	case map[string]any:
		visit(n)
		for keyword, value := range n {
			switch keyword {
			case "const", "enum", "default", "examples", "example", "required", "dependentRequired":
			case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
				members, _ := value.(map[string]any)
				for _, member := range members {
					eachSubschema(member, visit)
				}
			default:
				eachSubschema(value, visit)
			}
		}
	}
}

// isConditional says that under this schema one value decides what is required of another.
func isConditional(n map[string]any) bool {
	for _, keyword := range []string{"if", "dependentSchemas", "dependentRequired", "dependencies",
		"unevaluatedProperties", "unevaluatedItems"} {
		if _, ok := n[keyword]; ok {
			return true
		}
	}
	return false
}

// modernise rewrites older drafts and OpenAPI's dialect as draft 2020-12, whatever $schema claims.
func modernise(n map[string]any) {
	// The annotations go since an odd one, such as a null description, would void the whole schema.
	for _, keyword := range []string{"$schema", "title", "description", "examples", "deprecated"} {
		if _, isSchema := n[keyword].(map[string]any); !isSchema {
			delete(n, keyword)
		}
	}
	if _, isFlag := n["required"].(bool); isFlag || n["required"] == nil {
		delete(n, "required")
	}
	if tuple, ok := n["items"].([]any); ok {
		n["prefixItems"] = tuple
		delete(n, "items")
		if rest, ok := n["additionalItems"]; ok {
			n["items"] = rest
		}
	}
	for exclusive, inclusive := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if flag, ok := n[exclusive].(bool); ok {
			delete(n, exclusive)
			if flag && n[inclusive] != nil {
				n[exclusive] = n[inclusive]
			}
		}
	}
	if n["nullable"] == true {
		if name, ok := n["type"].(string); ok && name != "null" {
			n["type"] = []any{name, "null"}
		}
		if values, ok := n["enum"].([]any); ok {
			n["enum"] = append(values, nil)
		}
	}
	// Go's regular expressions lack look-around and back-references.
	if pattern, ok := n["pattern"].(string); ok {
		if _, err := regexp.Compile(pattern); err != nil {
			delete(n, "pattern")
		}
	}
}
