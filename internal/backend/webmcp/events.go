package webmcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
	"github.com/sandmesh/sandmesh/internal/concurrent"
)

// A navigation counts as under way for this long after the page has asked for it, and after it has begun.
const (
	navigationBegins = 2 * time.Second
	navigationEnds   = 30 * time.Second
)

// document is what one frame shows between two navigations.
type document struct {
	frame  string
	origin string
	// context and uniqueContext name its JavaScript world.
	context       int64
	uniqueContext string
	shimmed, gone bool
}

// pageState is what the events have said so far.
type pageState struct {
	documents map[string]*document
	// tools are in their order of registration; overflowed says that some were left out.
	tools      []*tool
	overflowed bool

	url, origin string
	// opened is the address that we last asked for, and landed the one that the page had when a call first reached it.
	opened, landed string
	leavingUntil   time.Time
	// blocked counts the navigations that were refused, and lastBlocked is the origin of the last.
	blocked     int
	lastBlocked string
	// windows counts those that the page has tried to open.
	windows int

	parsedAt, toolsChangedAt time.Time
	// timersPending says that timers which the page set as it loaded have yet to fire.
	networkIdle, timersPending, settled bool
	// toldOf holds the unlisted tools that the caller has been warned of.
	toldOf []string
}

func (t *tab) handle(event devtools.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := event.Params
	switch event.Method {
	case "Inspector.targetCrashed":
		t.lose(t.browser.blame(errCrashed))
	case "Page.javascriptDialogOpening":
		t.answerDialog(p.Get("type").Str, p.Get("message").Str, p.Get("defaultPrompt").Str)
	case "Page.downloadProgress":
		if p.Get("state").Str == "canceled" {
			t.addNote("the page tried to download a file, which is not allowed")
		}
	case "Page.windowOpen":
		t.windows++
		t.addNote("the page tried to open another window, which is not allowed")
	case "Fetch.requestPaused":
		t.intercept(p)
	case "Page.frameNavigated":
		t.navigated(p.Get("frame"))
	case "Page.frameDetached":
		t.forget(func(d *document) bool { return d.frame == p.Get("frameId").Str })
	case "Runtime.executionContextCreated":
		if world := p.Get("context"); world.Get("auxData.isDefault").Bool() {
			d := t.documentIn(world.Get("auxData.frameId").Str)
			d.origin = world.Get("origin").Str
			d.context, d.uniqueContext = world.Get("id").Int(), world.Get("uniqueId").Str
		}
	case "Runtime.bindingCalled":
		t.handlePageMessage(event)
	case "WebMCP.toolsAdded", "WebMCP.toolsRemoved":
		t.nativeToolsChanged(event)
	case "WebMCP.toolResponded":
		t.responded(event)
	default:
		if p.Get("frameId").Str != t.target {
			if event.Method == "Page.frameStartedLoading" {
				t.frameLoads++
			}
			return
		}
		t.progressed(event)
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

// progressed follows the top frame's loading.
func (t *tab) progressed(event devtools.Event) {
	switch p := event.Params; event.Method {
	case "Page.frameRequestedNavigation":
		if p.Get("disposition").Str == "currentTab" {
			t.leavingUntil = time.Now().Add(navigationBegins)
		}
	case "Page.frameStartedLoading":
		t.leavingUntil = time.Now().Add(navigationEnds)
	case "Page.navigatedWithinDocument":
		t.url, t.leavingUntil = p.Get("url").Str, time.Time{}
		concurrent.Signal(t.onChange)
	case "Page.frameStoppedLoading":
		t.leavingUntil = time.Time{}
		t.markParsed()
	case "Page.lifecycleEvent":
		switch p.Get("name").Str {
		case "DOMContentLoaded":
			t.markParsed()
		case "networkIdle":
			t.networkIdle = true
		}
	}
}

func (t *tab) markParsed() {
	if t.parsedAt.IsZero() && t.url != "" {
		t.parsedAt = time.Now()
	}
}

// navigated drops the old document's tools, of whose removal the browser says nothing.
func (t *tab) navigated(frame gjson.Result) {
	if id := frame.Get("id").Str; id != t.target {
		t.forget(func(d *document) bool { return d.frame == id })
		return
	}
	address, origin := frame.Get("url").Str+frame.Get("urlFragment").Str, frame.Get("securityOrigin").Str
	if t.url == "" && address == "about:blank" {
		return
	}
	t.forget(func(*document) bool { return true })
	t.url, t.origin = address, origin
	concurrent.Signal(t.onChange)
	t.leavingUntil, t.parsedAt = time.Time{}, time.Time{}
	t.networkIdle, t.timersPending, t.settled, t.overflowed = false, false, false, false
	if !slices.Contains(t.site.settings.Origins, origin) {
		t.lose(errLeft)
	}
}

func (t *tab) documentIn(frame string) *document {
	if t.documents[frame] == nil {
		t.documents[frame] = &document{frame: frame}
	}
	return t.documents[frame]
}

func (t *tab) forget(matches func(*document) bool) {
	maps.DeleteFunc(t.documents, func(_ string, d *document) bool {
		d.gone = matches(d)
		return d.gone
	})
	t.removeTools(func(old *tool) bool { return old.document.gone })
}

// isOurs is false for a frame of another origin than the page's.
func (t *tab) isOurs(d *document) bool { return d.frame == t.target || d.origin == t.origin }

func (t *tab) nativeToolsChanged(event devtools.Event) {
	if event.Cut {
		t.overflowed = true
		return
	}
	for _, described := range event.Params.Get("tools").Array() {
		d := t.documentIn(described.Get("frameId").Str)
		if d.shimmed || !t.isOurs(d) {
			continue
		}
		name := described.Get("name").Str
		t.removeTools(func(old *tool) bool { return old.document == d && old.Tool.Tool == name })
		if event.Method == "WebMCP.toolsAdded" {
			t.addTool(d, parseTool(described))
		}
	}
}

// handlePageMessage trusts a message no further than the document that sent it, since any script can send one.
func (t *tab) handlePageMessage(event devtools.Event) {
	if event.Cut {
		t.overflowed = true
		return
	}
	payload, world := event.Params.Get("payload").Str, event.Params.Get("executionContextId").Int()
	for _, d := range t.documents {
		if d.context != world || !t.isOurs(d) || !json.Valid([]byte(payload)) {
			continue
		}
		if name := gjson.Get(payload, "activated"); name.Exists() {
			t.activated = name.Str
		} else if timers := gjson.Get(payload, "timers"); timers.Exists() {
			t.timersPending, t.toolsChangedAt = timers.Bool(), time.Now()
		} else if schemas := gjson.Get(payload, "schemas"); schemas.IsArray() {
			t.correctSchemas(d, schemas)
		} else if list := gjson.Get(payload, "tools"); list.IsArray() {
			d.shimmed = true
			t.removeTools(func(old *tool) bool { return old.document == d })
			for _, described := range list.ForEach {
				if !t.addTool(d, parseTool(described)) {
					break
				}
			}
		}
	}
}

// correctSchemas takes the page's word for the schemas that the browser has lost or garbled.
func (t *tab) correctSchemas(d *document, schemas gjson.Result) {
	byName := map[string]gjson.Result{}
	for _, described := range schemas.ForEach {
		byName[described.Get("name").Str] = described.Get("inputSchema")
	}
	for _, old := range slices.Clone(t.tools) {
		if schema, found := byName[old.Tool.Tool]; found && old.document == d {
			if corrected := old.withSchema(schema); !bytes.Equal(corrected.InputSchema, old.InputSchema) {
				t.removeTools(func(other *tool) bool { return other == old })
				t.addTool(d, corrected)
			}
		}
	}
}

// addTool says whether there was room.
func (t *tab) addTool(d *document, added *tool) bool {
	size := added.size()
	for _, other := range t.tools {
		size += other.size()
	}
	if len(t.tools) == maxTools || size > maxToolBytes {
		t.overflowed = true
		return false
	}
	if added.document = d; added.Tool.Tool != "" {
		t.tools = append(t.tools, added)
		t.toolsChanged()
	}
	return true
}

func (t *tab) removeTools(matches func(*tool) bool) {
	before := len(t.tools)
	if t.tools = slices.DeleteFunc(t.tools, matches); len(t.tools) < before {
		t.toolsChanged()
	}
}

func (t *tab) toolsChanged() {
	t.toolsChangedAt = time.Now()
	concurrent.Signal(t.onChange)
}

// answerDialog does not agree in a person's place, unless the operator has said so.
func (t *tab) answerDialog(kind, message, suggested string) {
	accept := kind == "alert" || kind == "beforeunload" || t.site.settings.AcceptDialogs
	t.browser.post(t.session, "Page.handleJavaScriptDialog", devtools.Params{"accept": accept, "promptText": suggested})
	switch {
	case kind == "beforeunload":
	case kind == "alert":
		t.addNote(fmt.Sprintf("the page showed the message %.300q", message))
	case accept:
		t.addNote(fmt.Sprintf("the page asked %.300q, which was answered with OK", message))
	default:
		t.addNote(fmt.Sprintf("the page asked %.300q, which only a person may agree to, and was answered with Cancel",
			message))
	}
}
