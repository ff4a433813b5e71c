package webmcp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
	"github.com/sandmesh/sandmesh/internal/backend/webmcp/egress"
	"github.com/sandmesh/sandmesh/internal/web"
)

// browserContext is a private profile in memory, with its own cookies, storage and proxy. It has one tab at a time.
type browserContext struct {
	site    *site
	browser *browser
	id      string
	proxy   *egress.Proxy
	// expected is the tab that is being opened, and current the last that was. Any other is a pop-up.
	expected, current atomic.Pointer[tab]
	// unreachable says why the proxy last failed to connect, which the browser cannot tell.
	unreachable atomic.Pointer[string]
}

func (s *site) newContext(ctx context.Context) (*browserContext, error) {
	b, err := s.browser.get(ctx)
	if err != nil {
		return nil, err
	}
	c := &browserContext{site: s, browser: b}
	c.proxy, err = s.policy.Listen(b.LocalIP, b.PeerIP, func(target string, err error) {
		s.log.Debug("the page could not connect", zap.String("address", target), zap.Error(err))
		c.unreachable.Store(new(fmt.Sprintf("%s: %v", target, err)))
		if t := c.current.Load(); t != nil && errors.Is(err, web.ErrPrivate) {
			t.note(fmt.Sprintf(`the page was kept from connecting to %s; `+
				`a page reaches a private address only if its "url" is private too and "origins" has the address`,
				target))
		}
	})
	if err != nil {
		return nil, err
	}
	// A context that is made after its caller has given up would never be disposed of.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.spec.StartTimeout)
	defer cancel()
	created, err := b.Call(creating, "", "Target.createBrowserContext", devtools.Params{
		"disposeOnDetach": true, "proxyServer": c.proxy.URL, "proxyBypassList": "<-loopback>",
	})
	if err != nil {
		c.proxy.Close()
		return nil, fmt.Errorf("the browser made no context: %w", err)
	}
	c.id = created.Get("browserContextId").Str
	b.contexts.Store(c.id, c)
	err = b.CallAll(ctx, "", []devtools.Command{
		{Method: "Browser.setDownloadBehavior", Params: devtools.Params{"browserContextId": c.id, "behavior": "deny"}},
		// Granting none denies all.
		{
			Method: "Browser.grantPermissions",
			Params: devtools.Params{"browserContextId": c.id, "permissions": []string{}},
		},
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *browserContext) close() {
	if t := c.current.Load(); t != nil {
		t.lose(errClosed)
	}
	c.proxy.Close()
	_ = c.browser.send("", "Target.disposeBrowserContext", devtools.Params{"browserContextId": c.id})
	c.browser.contexts.Delete(c.id)
}

// attached is told of each new tab, which is paused.
func (c *browserContext) attached(session, target string) {
	if t := c.expected.Swap(nil); t != nil {
		t.attach(session, target)
		return
	}
	go func() {
		// A paused pop-up holds up its opener, so it has to run. No request that waits for us is ever continued.
		if c.browser.send(session, "Fetch.enable", nil) == nil {
			// A pop-up without an opener answers only once it has loaded.
			moment, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_, _ = c.browser.Call(moment, session, "Runtime.runIfWaitingForDebugger", nil)
		}
		c.browser.closeTab(target)
	}()
}
