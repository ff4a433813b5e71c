public_url: ${SANDMESH_PUBLIC_URL}
store: ${SANDMESH_STORE}

# SANDMESH_API_KEY admits one user, whose role is "default". For others, add "auth" with keys or OIDC.
roles:
  default: {allow: ["*"], approve_access: [dangerous], approver: true, auditor: true, admin: true}

# Without "backends", the manual is served. Put CREDENTIAL_CRM_TOKEN=... in credentials.env for this one:
# backends:
#   - {name: crm, url: "https://crm.example.com/mcp", api_key_env: crm_token}
