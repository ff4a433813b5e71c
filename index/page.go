package index

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/index/internal/tstext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	maxTextBytes = 50_000
	// maxFooterBytes is kept free for the counts and the advice, which follow the entries.
	maxFooterBytes = 400
	maxNotesBytes  = 2000
	maxNoteBytes   = 500
	maxHintBytes   = 1000
	// maxBackendsBytes bounds the line that opens a listing of the whole catalog.
	maxBackendsBytes = 4000
	// These bound the instructions of one server, and of all on a page.
	maxInstructionBytes, maxAllInstructionBytes = 2000, 8000

	summaryBytes          = 120
	entryDescriptionBytes = 2000
)

// InstructionsLead starts [Tool.Notes] that a server gave for all of its tools. An answer shows those once.
const InstructionsLead = "The server's instructions, in its own words: "

// page writes the text of an answer. Every line that is not an entry starts with "// ", and
// untrusted text never starts a line.
type page struct {
	Answer
	ix             *Index
	req            Request
	view           View
	unknownBackend *unknownBackend

	body   strings.Builder
	notes  string
	hinted map[string]bool
	// instructed has the size of each backend's instructions that are shown.
	instructed map[string]int
	entries    int  // tools written, or backends in an overview
	full       bool // an entry did not fit
}

// add writes an entry whole, or not at all.
func (p *page) add(entry string) bool {
	if p.body.Len()+len(entry)+len(p.notes)+maxFooterBytes > maxTextBytes {
		p.full = true
		return false
	}
	p.body.WriteString(entry)
	p.entries++
	return true
}

const signaturesOpen = "// In execute_code: const result = await toolmesh.<name>(args)\n" + namespaceOpen

func entryOf(t *Tool) Entry {
	return Entry{
		Name: t.Name, Backend: t.Backend, Tool: t.Tool, Access: t.Access,
		Description: plaintext.ClipAtWord(t.Description, entryDescriptionBytes),
	}
}

// bestDeclaration is for the first tool of a query's first page, which is abridged last: only if it is huge, or if
// the others would not fit beside it.
func (p *page) bestDeclaration(best *Tool, isNamed bool, others []*Tool) string {
	room := maxTextBytes - maxFooterBytes - len(p.notes) - len(signaturesOpen) - maxHintBytes - maxAllInstructionBytes/2
	for _, t := range others {
		room -= len(p.ix.declaration(t, p.view, forAny))
	}
	largest := forBest
	if isNamed {
		largest = forNamed
	}
	for allowed := largest; allowed > forAny; allowed-- {
		if text := p.ix.declaration(best, p.view, allowed); len(text) <= room {
			return text
		}
	}
	return p.ix.declaration(best, p.view, forAny)
}

// writeTools gives every tool the same detail. The query is the name of so many at the start.
func (p *page) writeTools(tools []*Tool, named int) {
	p.notes = noteLines(p.view.Notes)
	if len(tools) == 0 {
		p.Text = p.notes + p.nothingShown()
		return
	}
	if p.Detail == Full {
		p.body.WriteString(signaturesOpen)
	}
	for i, t := range tools {
		entry := entryOf(t)
		text := t.Name + "\n"
		switch p.Detail {
		case Full:
			text = p.ix.declaration(t, p.view, forAny)
			if i == 0 && p.req.Query != "" && p.req.Offset == 0 {
				text = p.bestDeclaration(t, named > 0, tools[1:min(len(tools), maxFull)])
			}
			entry.Signature = standalone(t, text)
		case Summary:
			text = strings.TrimSpace(t.Name+" "+accessLabel(t)+" "+firstSentence(t.Description, summaryBytes)) + "\n"
		}
		if !p.add(p.hintLine(t.Backend) + p.instructionsLine(t) + text) {
			break
		}
		p.Tools = append(p.Tools, entry)
	}
	if p.Detail == Full {
		p.body.WriteString(namespaceClose)
	}
	p.Shown = len(p.Tools)
	p.Text = p.body.String() + p.notes + p.footer(p.req.Offset+p.Shown < p.Matched)
}

func (p *page) writeOverview(all []BackendCount, limit int) {
	backends := window(all, p.req.Offset, limit)
	p.notes = noteLines(p.view.Notes)
	if len(backends) == 0 {
		p.Text = p.notes + p.nothingShown()
		return
	}
	for _, b := range backends {
		line := tstext.OneLine(b.Name, maxNameBytes) + ": " + tstext.Count(b.Tools, "tool") + "\n"
		if !p.add(line) {
			break
		}
		p.Backends = append(p.Backends, b)
		p.Shown += b.Tools
	}
	p.Text = p.body.String() + p.notes + p.footer(p.req.Offset+p.entries < len(all))
}

// backendsLine tells a model what there is before a long list, which the size limit may cut short.
func backendsLine(backends []BackendCount) string {
	var parts []string
	size := 0
	for i, b := range backends {
		part := fmt.Sprintf("%s (%d)", tstext.OneLine(b.Name, maxNameBytes), b.Tools)
		if size += len(part) + len(", "); size > maxBackendsBytes {
			parts = append(parts, fmt.Sprintf(`and %d more, which detail "overview" lists`, len(backends)-i))
			break
		}
		parts = append(parts, part)
	}
	return "// Backends, with their numbers of tools: " + tstext.CommentSafe(strings.Join(parts, ", ")) + ".\n"
}

// hintLine returns the operator's advice on a backend, the first time that it is asked.
func (p *page) hintLine(backend string) string {
	hint := p.ix.hints[backend]
	if hint == "" || p.hinted[backend] {
		return ""
	}
	if p.hinted == nil {
		p.hinted = map[string]bool{}
	}
	p.hinted[backend] = true
	line := tstext.OneLine(backend, maxNameBytes) + ": " + tstext.OneLine(hint, maxHintBytes)
	return "// Hint for " + tstext.CommentSafe(line) + "\n"
}

// instructionsLine returns what a tool's server says about its tools, the first time that it is asked.
func (p *page) instructionsLine(t *Tool) string {
	text, ok := strings.CutPrefix(t.Notes, InstructionsLead)
	if _, shown := p.instructed[t.Backend]; !ok || shown || p.Detail == Names {
		return ""
	}
	if p.instructed == nil {
		p.instructed = map[string]int{}
	}
	room := maxAllInstructionBytes
	for _, size := range p.instructed {
		room -= size
	}
	line := "// The server " + tstext.OneLine(t.Backend, maxNameBytes)
	if room = min(room, maxInstructionBytes); room < min(len(text), maxInstructionBytes) {
		line += " has instructions: see toolmesh.describe(name).notes."
	} else if line += " says, in its own words: " + strconv.Quote(tstext.OneLine(text, room)); len(text) > room {
		line += " More is in toolmesh.describe(name).notes."
	}
	p.instructed[t.Backend] = len(line)
	return tstext.CommentSafe(line) + "\n"
}

func noteLines(notes []string) string {
	var b strings.Builder
	for i, note := range notes {
		line := "// Note: " + tstext.CommentSafe(tstext.OneLine(note, maxNoteBytes)) + "\n"
		if b.Len()+len(line) > maxNotesBytes {
			fmt.Fprintf(&b, "// Note: %s left out.\n", tstext.Count(len(notes)-i, "more note"))
			break
		}
		b.WriteString(line)
	}
	return b.String()
}

func (p *page) counts(shown int) string {
	return fmt.Sprintf("// %d matched, %d shown, of %s.", p.Matched, shown, tstext.Count(p.Total, "tool"))
}

func (p *page) footer(more bool) string {
	sentences := []string{p.counts(p.Shown)}
	if p.full {
		sentences = append(sentences, "The size limit cut this page short.")
	}
	if more {
		sentences = append(sentences, fmt.Sprintf("For the next page, set offset to %d.", p.req.Offset+p.entries))
		if p.Detail == Overview {
			sentences = append(sentences, `Keep detail "overview" for that.`)
		}
	}
	switch p.Detail {
	case Full:
		sentences = append(sentences, "Refine with query, pattern or backend.")
	case Overview:
		sentences = append(sentences, "Refine with query (what you want to do), pattern or backend to see tools.")
	default:
		sentences = append(sentences,
			"Refine with query, pattern or backend to get signatures, or call toolmesh.describe(name) in a script.")
	}
	return strings.Join(sentences, " ")
}

// nothingShown explains an empty page and suggests a next step.
func (p *page) nothingShown() string {
	var cause, advice string
	switch {
	case p.Total == 0:
		cause, advice = "No tools are available"+p.criteria(" for"), "Try again later, or ask the operator for access."
	case p.unknownBackend != nil:
		var names []string
		for _, name := range p.unknownBackend.nearest {
			names = append(names, tstext.Quote(name))
		}
		cause = "No tools match" + p.criteria("")
		advice = "That backend has no tools; the nearest that do are " + strings.Join(names, ", ") + "."
	case p.Matched > 0 && p.Detail == Overview:
		cause, advice = fmt.Sprintf("Offset %d is past the last backend", p.req.Offset),
			`Lower it, or set detail to "names" to page through tools.`
	case p.Matched > 0:
		cause, advice = fmt.Sprintf("Offset %d is past the last match", p.req.Offset), "Lower it, or leave it out."
	case p.req.Pattern != "" || p.req.Backend != "":
		cause, advice = "No tools match"+p.criteria(""), "Try other words in query, or leave out pattern and backend."
	default:
		cause, advice = "No tools match"+p.criteria(""),
			`Try other or broader words, or detail "overview" with no query to see the backends.`
	}
	return "// " + tstext.CommentSafe(cause) + ".\n" + p.counts(p.Shown) + " " + advice
}

// criteria repeats what was asked for.
func (p *page) criteria(lead string) string {
	var parts []string
	for _, c := range [][2]string{{"query", p.req.Query}, {"pattern", p.req.Pattern}, {"backend", p.req.Backend}} {
		if c[1] != "" {
			parts = append(parts, c[0]+" "+tstext.Quote(c[1]))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return lead + " " + strings.Join(parts, " and ")
}

// firstSentence returns the start of a description, on one line and in at most n bytes.
func firstSentence(s string, n int) string {
	const shortest = 24 // a full stop before this is more likely an abbreviation or a heading
	s = tstext.OneLine(s, n)
	for i, r := range s {
		if i < shortest {
			continue
		}
		if r == '。' {
			return s[:i+len("。")]
		}
		if r == '.' && i+2 < len(s) && s[i+1] == ' ' && s[i-2] != '.' && !unicode.IsLower(rune(s[i+2])) {
			return s[:i+1]
		}
	}
	return s
}
