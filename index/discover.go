package index

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index/internal/tstext"
)

// Detail says how much an answer tells about each tool.
type Detail string

// The levels of detail. The empty string means [Auto].
const (
	Auto     Detail = "auto"     // chosen by the number of tools to show
	Full     Detail = "full"     // TypeScript signatures; Auto's choice for up to 25 tools
	Summary  Detail = "summary"  // one line each; up to 250
	Names    Detail = "names"    // names alone; up to 2,000
	Overview Detail = "overview" // one line for each backend
)

const (
	maxFull      = 25
	maxSummaries = 250
	maxNames     = 2000

	defaultQueryLimit = 25
	maxQueryBytes     = 4096
)

// Request asks for tools. Every field is optional.
type Request struct {
	// Query is free text to rank by.
	Query string `json:"query,omitempty"`
	// Pattern is a case-insensitive regular expression that a tool's name or description must match.
	Pattern string `json:"pattern,omitempty"`
	// Backend restricts the answer to one backend.
	Backend string `json:"backend,omitempty"`
	Detail  Detail `json:"detail,omitempty"`
	// Limit defaults to 25 with a query, and to everything without. In an overview, Limit and Offset
	// count backends.
	Limit  int `json:"limit,omitempty"`
	Offset int `json:"offset,omitempty"`
}

// Answer is the outcome of a [Request].
type Answer struct {
	// Total counts the tools that the caller may use, Matched those that fit the request, and Shown
	// those in Tools, or in the backends of an overview.
	Total   int `json:"total"`
	Matched int `json:"matched"`
	Shown   int `json:"shown"`
	// Detail is the level used; never Auto.
	Detail Detail `json:"detail"`
	// Text is what a model reads: at most 50,000 bytes, ending in a footer. If a query comes without
	// Limit and Detail, and names a tool or matches over 25, it has signatures only for the best few.
	Text string `json:"text"`
	// Tools is in rank order. In an overview it is empty, and Backends is set.
	Tools    []Entry        `json:"tools"`
	Backends []BackendCount `json:"backends,omitempty"`
}

// Entry is one tool in an [Answer].
type Entry struct {
	Name    string `json:"name"`
	Backend string `json:"backend"`
	Tool    string `json:"tool"`
	// Description is cut at 2,000 bytes.
	Description string `json:"description"`
	Access      Access `json:"access"`
	// Signature is the tool's [Brief], at the detail [Full] only. The best hit's is abridged less, or not at all.
	Signature string `json:"signature,omitempty"`
}

// BackendCount is one backend in an overview, with the number of its tools that matched.
type BackendCount struct {
	Name  string `json:"name"`
	Tools int    `json:"tools"`
}

// Discover answers a request. Every error is a fault in the request, and says how to mend it.
func (ix *Index) Discover(req Request, v View) (Answer, error) {
	return ix.DiscoverContext(context.Background(), req, v)
}

// DiscoverContext is [Index.Discover] that gives up on a slow pattern when ctx ends, and returns ctx's error.
// The view's [Ranker] gets ctx too.
func (ix *Index) DiscoverContext(ctx context.Context, req Request, v View) (Answer, error) {
	if err := req.validate(); err != nil {
		return Answer{}, err
	}
	req.Query = strings.TrimSpace(req.Query)
	in := ix.visible(v)
	p := &page{ix: ix, req: req, view: v, Answer: Answer{Total: in.size, Tools: []Entry{}}}
	if req.Backend != "" {
		in, p.unknownBackend = ix.onlyBackend(in, req.Backend)
	}
	if req.Pattern != "" {
		var err error
		if in, err = ix.matching(ctx, in, req.Pattern); err != nil {
			return Answer{}, err
		}
	}

	limit := cmp.Or(req.Limit, math.MaxInt)
	if req.Query != "" && req.Limit == 0 && req.Detail != Overview {
		limit = defaultQueryLimit
	}
	// An overview needs every match; any other page ends at its limit.
	wanted := len(ix.tools)
	if req.Detail != Overview && limit <= maxNames && req.Offset < wanted {
		wanted = req.Offset + limit
	}
	var matches []*Tool
	var near nearness
	if req.Query != "" {
		matches, p.Matched, near = ix.rank(ctx, req.Query, v, in, wanted)
	} else {
		matches, p.Matched = ix.first(in, wanted), in.size
	}
	matches, own := withOwn(matches, ownMatching(ctx, v.Own, req), req.Query, near)
	p.Total, p.Matched = p.Total+len(v.Own), p.Matched+own

	p.Detail = req.Detail
	if p.Detail == "" || p.Detail == Auto {
		p.Detail = detailFor(min(limit, p.Matched-req.Offset))
	}
	tools := window(matches, req.Offset, limit)
	named := namedBy(req, tools)
	isDefault := req.Limit == 0 && cmp.Or(req.Detail, Auto) == Auto
	switch {
	case p.Detail == Overview:
		p.writeOverview(countByBackend(matches), limit)
	case isDefault && req.Query != "" && len(tools) > 0 && (named > 0 || p.Matched > maxFull):
		p.writeShortlist(tools, named)
	case isDefault && p.Detail != Full && req.Pattern == "" && req.Backend == "" && req.Offset == 0:
		p.body.WriteString(backendsLine(countByBackend(matches)))
		fallthrough
	default:
		p.writeTools(tools, named)
	}
	return p.Answer, nil
}

func (req Request) validate() error {
	switch {
	case !slices.Contains([]Detail{"", Auto, Full, Summary, Names, Overview}, req.Detail):
		return fmt.Errorf("detail %s is not known; use auto, full, summary, names or overview",
			tstext.Quote(string(req.Detail)))
	case req.Limit < 0:
		return fmt.Errorf("limit %d is negative; give a positive number, or leave it out", req.Limit)
	case req.Offset < 0:
		return fmt.Errorf("offset %d is negative; give the number of results to skip, or leave it out", req.Offset)
	case len(req.Query) > maxQueryBytes:
		return fmt.Errorf("query has %d bytes, and the most is %d; describe the task in a few words",
			len(req.Query), maxQueryBytes)
	}
	return nil
}

func detailFor(tools int) Detail {
	switch {
	case tools <= maxFull:
		return Full
	case tools <= maxSummaries:
		return Summary
	case tools <= maxNames:
		return Names
	default:
		return Overview
	}
}

func window[T any](all []T, offset, limit int) []T {
	all = all[min(offset, len(all)):]
	return all[:min(limit, len(all))]
}

// countByBackend lists backends in the order of their first tool.
func countByBackend(tools []*Tool) []BackendCount {
	var counts []BackendCount
	position := map[string]int{}
	for _, t := range tools {
		i, seen := position[t.Backend]
		if !seen {
			i = len(counts)
			position[t.Backend] = i
			counts = append(counts, BackendCount{Name: t.Backend})
		}
		counts[i].Tools++
	}
	return counts
}
