// Package backend says what the gateway needs from a source of tools. Each kind of source is a
// sub-package. Backends never import the gateway.
package backend

import (
	"context"
	"encoding/json"
	"net/url"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
)

// Backend is one source of tools.
type Backend interface {
	// Run keeps the backend working until ctx ends, and returns when all that it started is gone.
	// It is called once. It calls report, never concurrently, after the first load and after each change.
	Run(ctx context.Context, report func(Listing))
	// Call runs one tool, and returns promptly once ctx ends. It is safe for concurrent use.
	// Its error is always an [*Error].
	Call(ctx context.Context, call Call) (Result, error)
}

// State says whether a backend can take calls.
type State string

// A backend is loading until its first report.
const (
	Loading State = "loading"
	Ready   State = "ready"
	Failed  State = "failed"
	// SignIn says that the backend shows no tools until somebody has connected an account.
	SignIn State = "auth_required"
)

// Listing is a backend's whole state at one moment.
type Listing struct {
	State State
	// Tools is the last list that was read. It outlives a lost connection, so that names keep working.
	// Name and Backend are left for the catalog to set.
	Tools []index.Tool
	// Err is the cause of the states [Failed] and [SignIn].
	Err      error
	Warnings []string
	// Address is where calls go, if the backend knows that better than its entry does.
	Address *url.URL
	// Uses has, for each tool that is a [Script.Saved], the names of the tools that it calls. They give it its class.
	Uses map[string][]string
}

// Added is the Revision of a tool that Sandmesh offers for a server's resources or prompts.
const Added = "added"

// Call is one request to a tool.
type Call struct {
	Caller access.Caller
	// Tool is the backend's own spelling.
	Tool string
	// Access is the class under which the call was authorised.
	Access index.Access
	// Args is a JSON object that has passed the tool's schema.
	Args json.RawMessage
	// Attachment returns the run's attachment with that id. Ids reach the backend only in top-level arguments, or
	// lists there, whose schema has the format [FileFormat]; elsewhere the gateway has put the content in base64.
	Attachment func(id string) (Attachment, bool)
	// NoRetry forbids sending the request again after a refusal or a failure, whatever the backend's settings.
	NoRetry bool
}

// Tokens gives the access token of an account that has signed in. rejected is empty, or a token that
// the server has just refused, which is then not given again unless the provider repeats it.
type Tokens func(ctx context.Context, rejected string) (string, *Error)

// FileFormat marks a string argument that takes an attachment's id or a URL.
const FileFormat = "file_url"

// AttachmentPrefix starts every attachment's id.
const AttachmentPrefix = "attachment:"

// Result is a tool's answer.
type Result struct {
	// Value is the JSON that the script receives.
	Value json.RawMessage
	// Attachments stay on the host; the script gets a reference to each.
	Attachments []Attachment
	// Truncated says that the backend cut a list short, of which the run is warned.
	Truncated bool
	// Next holds the arguments for the following page, if there is one.
	Next json.RawMessage
	// Status and Headers are those of a REST answer. Headers is a bounded JSON object by lower-case name, without
	// credentials, in which the backend has masked its own and the operator's secrets.
	Status  int
	Headers json.RawMessage
	// Warnings go into the run's warnings.
	Warnings []string
	// Script, if set, is the whole answer: the tool is a script, and the gateway is to run it.
	Script *Script
}

// Attachment is binary content that came with a result, or that a script made.
type Attachment struct {
	// Name is a file name without a folder, if there is one.
	Name     string
	MIMEType string
	// URI is set where the backend named one.
	URI  string
	Data []byte
}

// Strictness orders the classes that a server or a page can declare. A tool that declares none ranks above a write,
// since roles count it as dangerous too.
func Strictness(class index.Access) int { return strictness[class] }

var strictness = map[index.Access]int{index.Read: 0, index.Write: 1, "": 2, index.Dangerous: 3}
