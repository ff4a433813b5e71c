// Package docs embeds the manual, which the default backend serves.
package docs

import "embed"

// Pages holds the manual's Markdown files, and the schema to which they leave the details of the configuration.
//
//go:embed *.md sandmesh.schema.json
var Pages embed.FS
