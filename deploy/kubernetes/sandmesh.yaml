public_url: https://mesh.example.com
store: ${SANDMESH_STORE}
# Name the Gateway's pods, or the audit trail has their addresses in place of the callers'.
# trusted_proxies: [10.0.0.0/8]

auth:
  oidc:
    issuer: https://id.example.com
    audience: sandmesh
    roles_claim: groups
    role_map: {staff: [reader], platform: [operator]}

roles:
  reader: {allow: ["*"], access: [read]}
  operator: {allow: ["*"], approve_access: [dangerous], approver: true, auditor: true, admin: true}

# Keep this well under the container's memory limit.
limits: {total_memory: 2GiB}

# Without "backends", the manual is served. Add CREDENTIAL_CRM_TOKEN to the Secret for this one:
# backends:
#   - {name: crm, url: "https://crm.example.com/mcp", api_key_env: crm_token}
