// Package webmcp offers the tools of a web page.
//
// The page runs in a browser that backends share. One browser context, which no call touches, supplies
// the tool list. Each user's calls go to a context of their own.
package webmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
	"github.com/sandmesh/sandmesh/internal/backend/webmcp/egress"
	"github.com/sandmesh/sandmesh/internal/document/arguments"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/secret/conceal"
)

// Options are the settings that all pages share.
type Options struct {
	Logger *zap.Logger
	// OwnAddresses returns each "host:port" under which Sandmesh itself can be reached. The host may be unspecified.
	OwnAddresses func() []string
	// PublicURL is Sandmesh's public address, if it has one. The published routes lie below its path.
	PublicURL string

	network  egress.Network
	timeouts timeouts
}

type site struct {
	secrets   *conceal.Secrets
	spec      backend.Spec
	settings  *Settings
	log       *zap.Logger
	policy    *egress.Policy
	browser   *sharedBrowser
	sessions  sessions
	arguments *arguments.Checker
	timeouts  timeouts

	// changed says that the tool list may have changed.
	changed chan struct{}
	// listed is what the listing context found.
	listed   atomic.Pointer[toolSet]
	localTab atomic.Pointer[tab]
}

// New returns the backend for an entry of transport webmcp. Nothing starts before its Run is called.
func New(spec backend.Spec, opts Options) backend.Backend {
	opts.network.Own = opts.OwnAddresses
	if public, err := url.Parse(opts.PublicURL); err == nil {
		opts.network.Prefix = strings.TrimRight(public.EscapedPath(), "/")
	}
	s := &site{
		spec:      spec,
		settings:  settingsOf(spec),
		secrets:   conceal.New(spec),
		log:       cmp.Or(opts.Logger, zap.NewNop()).With(zap.String("backend", spec.Name)),
		policy:    egress.NewPolicy(settingsOf(spec).Origins, opts.network),
		browser:   shareBrowser(spec),
		arguments: arguments.New(),
		timeouts:  cmp.Or(opts.timeouts, defaultTimeouts),
		changed:   make(chan struct{}, 1),
	}
	s.sessions = sessions{site: s, byUser: map[string]*session{}}
	s.listed.Store(&toolSet{})
	return s
}

func (s *site) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	if err := ledger.From(ctx).Grow(ctx, ledger.Call, callBytes+argumentCopies*int64(len(call.Args))); err != nil {
		return backend.Result{}, backend.Errorf(backend.CodeUnavailable, "not sent: %v", err)
	}
	result, err := s.call(ctx, call)
	if slices.Contains([]error{errClosed, errCrashed, errMemory, errStuck, errLeft, devtools.ErrGone}, err) {
		result, err = s.call(ctx, call) // The tab was lost before the tool was asked.
	}
	if large, ok := errors.AsType[*largeAnswer](err); ok {
		return large.load(ctx, result.Warnings)
	}
	if err == nil {
		return result, nil
	}
	if failure, ok := errors.AsType[*backend.Error](err); ok {
		return backend.Result{}, failure
	}
	if ctx.Err() != nil {
		return backend.Result{}, backend.Errorf(backend.CodeTimeout,
			"not sent: the page was still loading or busy; try again")
	}
	return backend.Result{}, &backend.Error{
		Code: backend.CodeUnavailable, Message: "not sent: the page could not be opened; try again later",
		Detail: err.Error(),
	}
}

// call returns a [*backend.Error] or a [*largeAnswer] for whatever happens once the tool has been asked.
func (s *site) call(ctx context.Context, call backend.Call) (backend.Result, error) {
	listed := s.listed.Load().find(call.Tool)
	if listed == nil && !call.Caller.IsLocal() {
		return backend.Result{}, backend.Errorf(backend.CodeNotFound,
			"the page does not offer %q any more; discover its tools again", call.Tool)
	}
	user, err := s.sessions.enter(call.Caller)
	if err != nil {
		return backend.Result{}, err
	}
	defer s.sessions.leave(user)
	if err := s.sessions.charge(ctx, user); err != nil {
		return backend.Result{}, backend.Errorf(backend.CodeUnavailable, "not sent: %v", err)
	}
	// The local caller's catalog follows their page, so with a single page their calls never move it.
	if call.Caller.IsLocal() && len(s.settings.Pages) == 0 {
		listed = nil
	}

	if call.Access == index.Read {
		result, err := s.callShared(ctx, user, call, listed)
		if !errors.Is(err, errNeedsPage) {
			return result, err
		}
	}
	t, release, err := user.take(ctx, exclusive)
	if err != nil {
		return backend.Result{}, err
	}
	defer release()
	if call.Caller.IsLocal() && call.Tool == startPageTool.Tool.Tool {
		return t.returnToStart(ctx)
	}
	if t.lacksTool(ctx, listed) {
		if err := t.navigate(ctx, listed.home); err != nil {
			return backend.Result{}, err
		}
	}
	actual, err := t.awaitTool(ctx, call.Tool)
	if err != nil {
		return backend.Result{}, err
	}
	return s.callOn(ctx, t, actual, call)
}

var errNeedsPage = errors.New("the call needs the page to itself")

// callShared lets a read overlap with the user's other reads, unless the page has to move for it or it fills a form.
func (s *site) callShared(ctx context.Context, user *session, call backend.Call, listed *tool) (backend.Result, error) {
	t, release, err := user.take(ctx, shared)
	if err != nil {
		return backend.Result{}, err
	}
	defer release()
	if t.lacksTool(ctx, listed) {
		return backend.Result{}, errNeedsPage
	}
	actual, err := t.awaitTool(ctx, call.Tool)
	if err != nil {
		return backend.Result{}, err
	}
	if actual.isForm {
		return backend.Result{}, errNeedsPage
	}
	return s.callOn(ctx, t, actual, call)
}

// callOn compares the tool in the caller's page with the catalog's, by which the call was authorised and validated.
func (s *site) callOn(ctx context.Context, t *tab, actual *tool, call backend.Call) (backend.Result, error) {
	_, misfit := s.arguments.Check(ctx, actual.InputSchema, call.Args)
	if misfit != nil {
		// A page that is still starting may have yet to fill in a form's choices.
		if settled := t.settledTool(ctx, call.Tool); settled != nil && settled.isForm == actual.isForm {
			actual = settled
			_, misfit = s.arguments.Check(ctx, actual.InputSchema, call.Args)
		}
	}
	if s.outranks(actual, call) {
		return backend.Result{}, backend.Errorf(backend.CodeForbidden,
			`not sent: in your page %q has the access class %s, which is higher than the catalog's; `+
				`the operator can set its class under "access"`, call.Tool, cmp.Or(actual.Access, "undeclared"))
	}
	if misfit != nil && ctx.Err() == nil {
		return backend.Result{}, backend.Errorf(backend.CodeInvalidInput,
			"invalid arguments for the tool as your page has it now: %v", misfit)
	}
	if number := inexactNumber(call.Args); number != "" {
		return backend.Result{}, backend.Errorf(backend.CodeInvalidInput,
			"not sent: a web page would round the number %.40s; pass it as a string if the tool takes one", number)
	}
	result, err := t.invoke(ctx, actual, call.Args)
	addNotes(&result, err, t.takeNotes())
	if !call.Caller.IsLocal() && err == nil {
		if names := t.newlyUnlisted(s.listed.Load()); len(names) > 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				`your page now has tools that cannot be called because the catalog lacks them (%.300s); `+
					`the operator can list their page under "pages"`, strings.Join(names, ", ")))
		}
	}
	return result, err
}

// outranks is false where the operator has set the class, since the page's own then counts for nothing.
func (s *site) outranks(actual *tool, call backend.Call) bool {
	if s.spec.Access["*"] != "" || s.spec.Access[actual.Tool.Tool] != "" {
		return false
	}
	authorised := call.Access
	if authorised == index.Write {
		// The catalog gives an undeclared tool that class too. The local caller's follows their own page.
		listed := s.listed.Load().find(call.Tool)
		if call.Caller.IsLocal() || listed != nil && listed.Access == "" {
			authorised = ""
		}
	}
	return backend.Strictness(actual.Access) > backend.Strictness(authorised)
}
