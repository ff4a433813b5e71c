# yaml-language-server: $schema=../../docs/sandmesh.schema.json
#
# A folder of Markdown, HTML and text pages, in English and German, as a read connector:
#   sandmesh serve --config examples/wiki/sandmesh.yaml
# Then give an assistant the MCP address http://127.0.0.1:8123/connectors/wiki/mcp.
backends:
  - name: wiki
    transport: folder
    path: ./pages
    # Where people read the same files. Without it, links lead to Sandmesh's own copy.
    url: https://wiki.example.com/
    connector:
      description: the staff wiki, on IT, leave and travel, in English and German
