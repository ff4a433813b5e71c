package gateway

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway/budget"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	// maxTypesBytes is enough for about 150,000 tools.
	maxTypesBytes = 64 << 20
	// typesBatch is how many bytes of schemas are printed in one turn on a processor.
	typesBatch = 256 << 10
	// typesCopies is the memory that text takes while it is printed, as a multiple of its schemas' size.
	typesCopies = 16
	// treeCopies is the same for the tree of one dense schema. The printer's bounds keep that within maxTreeBytes.
	treeCopies, maxTreeBytes = 128, 8 << 20
	// pointerBytes covers a tool's place in a list that grows.
	pointerBytes = 24
)

// Types returns a .d.ts file of all that the caller's scripts can use, in parts. They stay reserved in the
// context's account, if it has one.
func (g *Gateway) Types(ctx context.Context, who access.Caller) ([]string, error) {
	return g.typesWithin(ctx, who, maxTypesBytes)
}

func (g *Gateway) typesWithin(ctx context.Context, who access.Caller, limit int) (parts []string, err error) {
	if err := g.budget.Throttle(who.User, g.Rights(who).Rate()); err != nil {
		return nil, err
	}
	g.views.AwaitLoaded(ctx, catalog.EmptyStartupWait)
	err = g.withTools(ctx, who, func(ctx context.Context, view *catalog.View) error {
		head := run.GlobalTypes + "\n"
		for _, gap := range view.Gaps() {
			head += "// " + plaintext.RevealLine(gap) + "\n"
		}
		parts = []string{head + "declare namespace toolmesh {\n" + run.BuiltinTypes()}
		for tools, size := view.Tools(), 0; len(tools) > 0; {
			part, count, err := g.declareSome(ctx, tools)
			if err != nil {
				return err
			}
			if size += len(part); size > limit {
				return access.Refuse(access.TooLarge, "the types of your tools take more than %d MiB: "+
					"ask with a role or a configuration that has fewer backends", limit>>20)
			}
			parts, tools = append(parts, part), tools[count:]
		}
		return nil
	})
	return append(parts, "}\n"), err
}

// declareSome prints the first few tools, and leaves the text reserved.
func (g *Gateway) declareSome(ctx context.Context, tools []*index.Tool) (text string, count int, err error) {
	size := 0
	for ; count < len(tools) && size < typesBatch; count++ {
		t := tools[count]
		size += len(t.Name) + len(t.Description) + len(t.InputSchema) + len(t.OutputSchema)
	}
	scratch := typesCopies*int64(size) + min(treeCopies*int64(size), maxTreeBytes)
	if err := g.Reserve(ctx, ledger.Answer, scratch); err != nil {
		return "", 0, err
	}
	done, err := budget.Compute(ctx, size)
	if err != nil {
		return "", 0, err
	}
	declarations := make([]string, count)
	for i, tool := range tools[:count] {
		declarations[i] = index.Declaration(tool)
	}
	text = strings.Join(declarations, "")
	done()
	if spare := scratch - int64(len(text)); spare >= 0 {
		ledger.From(ctx).Shrink(ledger.Answer, spare)
	} else {
		err = g.Reserve(ctx, ledger.Answer, -spare)
	}
	return text, count, err
}

// Complete lists the names that the caller may have begun to type. It does not count towards their rate, which
// typing would use up.
func (g *Gateway) Complete(
	ctx context.Context, who access.Caller, typed string,
) (found catalog.Completions, err error) {
	const maxTyped = 200
	if utf8.RuneCountInString(typed) > maxTyped {
		return found, access.Refuse(access.BadRequest, "match is longer than %d characters: send less", maxTyped)
	}
	err = g.withTools(ctx, who, func(ctx context.Context, view *catalog.View) error {
		done, err := budget.Compute(ctx, view.SearchCost())
		if err != nil {
			return err
		}
		defer done()
		found = view.Complete(typed, run.BuiltinSummaries())
		return nil
	})
	return found, err
}

// withTools gives use the caller's view with their saved scripts, and the memory to list them all.
func (g *Gateway) withTools(
	ctx context.Context, who access.Caller, use func(context.Context, *catalog.View) error,
) error {
	ctx, end := g.Open(ctx, who)
	defer end()
	ctx, cancel := context.WithTimeout(ctx, g.LimitsOf(who).MCPTimeout)
	defer cancel()
	view := g.views.Await(ctx, who, func(*catalog.View) bool { return true })
	defer view.Release()
	if err := g.Reserve(ctx, ledger.Answer, searchMemory+pointerBytes*int64(view.Index().Len())); err != nil {
		return err
	}
	view.LoadSaved()
	return use(ctx, view)
}
