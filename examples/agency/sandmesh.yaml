# yaml-language-server: $schema=../../docs/sandmesh.schema.json
backends:
  # The site's own data.json, as read-only tools.
  - name: content
    dadl: content.dadl
    url: ${AGENCY_URL:-http://127.0.0.1:8124}

  # The other direction: open the site in Chromium, and give scripts all six of its tools.
  # - {name: agency, transport: webmcp, url: "${AGENCY_URL:-http://127.0.0.1:8124}"}

publish:
  - origin: ${AGENCY_URL:-http://127.0.0.1:8124}
    tools:
      - content/list_services
      - content/list_maintenance_plans
      - content/lookup_glossary
