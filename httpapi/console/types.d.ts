// The answers of the REST routes, as json.js parses them.

/** JSON that is left as text. */
type JSONText = string;

interface Settings {
  version: string;
  mcp_url: string;
  auth: boolean;
  keys: boolean;
  oidc?: Provider;
}

/** An endpoint is empty while the provider cannot be reached. */
interface Provider {
  issuer: string;
  client_id: string;
  audience: string;
  scopes: string[];
  authorization_endpoint: string;
  token_endpoint: string;
  end_session_endpoint: string;
  /** Set where the server itself issues the tokens. */
  broker?: { revocation_endpoint: string; provider: string; provider_client_id: string };
}

interface Client {
  id: string;
  name: string;
  publisher?: string;
  destination: string;
  resource: string;
  created_at: string;
  refreshed_at: string;
  current?: boolean;
}

interface User {
  user: string;
  email?: string;
  name?: string;
  refreshed_at?: string;
  cut_off_at?: string;
  cut_off_by?: string;
}

interface Me {
  user: string;
  email?: string;
  name?: string;
  roles: string[];
  auth: boolean;
  auditor: boolean;
  admin: boolean;
  limits: { fuel: number; memory_bytes: number; timeout_ms: number; calls: number };
}

/** What a view is given. The signal ends when the view is left. */
interface Visit {
  me: Me;
  settings: Settings;
  id: string;
  query: URLSearchParams;
  signal: AbortSignal;
}

interface Tool {
  name: string;
  backend: string;
  tool: string;
  description: string;
  access: string;
}

interface ToolDetails extends Tool {
  signature: string;
  notes?: string;
  inputSchema: JSONText;
  outputSchema?: JSONText;
}

interface Discovery {
  total: number;
  matched: number;
  shown: number;
  detail: string;
  text: string;
  tools: Tool[] | null;
  backends?: { name: string; tools: number }[];
}

interface HeldDefinitions {
  backend: string;
  id: string;
  changes: { tool: string; summary: string; diff?: string }[];
}

interface Configuration {
  rejected?: string;
  rejected_at?: string;
  needs_restart: string[];
  held: { path: string; backend?: string }[];
  review_command: string;
}

interface Backend {
  name: string;
  transport: string;
  state: string;
  tools: number;
  error?: string;
  warnings?: string[];
}

interface Usage {
  fuel: number;
  memory_bytes: number;
  duration_ms: number;
}

interface Call {
  tool: string;
  via?: string;
  status: string;
  start_ms?: number;
  duration_ms: number;
  result_bytes: number;
  count?: number;
  error?: { code: string; message?: string };
  arguments?: JSONText;
  result?: JSONText;
}

interface CallCount {
  tool: string;
  via?: string;
  status: string;
  code?: string;
  count: number;
}

interface SavedScript {
  name: string;
  tool: string;
  description: string;
  code?: string;
}

interface Attachment {
  id: string;
  mime_type: string;
  data: string;
}

interface Answer {
  id: string;
  status: string;
  result?: JSONText;
  truncated?: boolean;
  error?: { code: string; message: string; line?: number; column?: number; tool_code?: string };
  error_details?: JSONText;
  saved?: string;
  progress?: { calls: number; sleeps_until?: string; waits_for_credential?: string };
  approvals?: { id: string }[];
  omitted_calls?: CallCount[];
  warnings?: string[];
  logs: { level: string; text: string }[] | null;
  calls: Call[] | null;
  attachments?: Attachment[];
  usage: Usage;
}

interface Approval {
  id: string;
  tool: string;
  arguments: JSONText;
  expires_at: string;
  via?: string;
  input?: JSONText;
  run: string;
  user: string;
  script?: string;
  created_at: string;
  can_decide: boolean;
  can_withdraw: boolean;
  status: string;
  pinned?: string[];
  rule?: string;
  why?: string;
  scope?: string;
  user_name?: string;
  user_email?: string;
  decided_by?: string;
  decided_by_name?: string;
  reason?: string;
}

interface Run extends Usage {
  id: string;
  user: string;
  started_at: string;
  status: string;
  code?: string;
  call_count: number;
  key_id?: string;
  client?: string;
  address?: string;
  count?: number;
  script?: string;
  message?: string;
  calls?: (Call & { started_at: string; code?: string })[];
}

interface Account {
  backend: string;
  kind: "secret" | "oauth";
  connected: boolean;
  fields?: string[];
  /** Set where nothing is stored, and each request brings the secret. */
  header?: string;
  /** Why what is stored does not work. */
  problem?: string;
  refused_at?: string;
  updated_at?: string;
}
