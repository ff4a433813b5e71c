package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

const maxSource = 10_000

// Condition is a checked expression. Its methods take nil for one that is always true.
type Condition struct {
	program cel.Program
	// loops says that the expression has a macro such as exists. Any other takes time in proportion to its input.
	loops                          bool
	usesArgs, usesSeen, usesAccess bool
	// names are the members and texts that the expression spells out, and labels the texts that it looks for in seen.
	names, labels []string
}

// members are those of the variables tool and user.
var members = map[string][]string{"tool": {"backend", "name", "access"}, "user": {"id", "email", "roles"}}

// quadratic functions can take time or memory as the product of their arguments' sizes.
var quadratic = []string{"matches", "replace", "join", "indexOf", "lastIndexOf", "format"}

// strictForms stand in for the operators that would call 5 and "5" different.
var strictForms = map[string]string{
	operators.Equals: equalsName, operators.NotEquals: differsName, operators.In: inName,
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	object, texts := cel.MapType(cel.StringType, cel.DynType), cel.ListType(cel.StringType)
	return cel.NewEnv(slices.Concat(strictFunctions(), []cel.EnvOption{
		cel.Variable("args", object), cel.Variable("seen", texts),
		// The checker prefers the longest name, which gives each member its type.
		cel.Variable("tool", object), cel.Variable("tool.backend", cel.StringType),
		cel.Variable("tool.name", cel.StringType), cel.Variable("tool.access", cel.StringType),
		cel.Variable("user", object), cel.Variable("user.id", cel.StringType),
		cel.Variable("user.email", cel.StringType), cel.Variable("user.roles", texts),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), cel.ParserExpressionSizeLimit(maxSource),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(), ext.Encoders(),
	})...)
})

// Compile checks a condition's syntax and types.
func Compile(source string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	written, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	if kind := written.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a value of type %s, and must give true or false", kind)
	}
	// The types are judged on the text as written. What runs is a second copy, with strict comparisons.
	parsed, _ := env.Parse(source)
	c := &Condition{}
	var faults []error
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		faults = append(faults, c.study(e))
		makeStrict(e, written.NativeRep())
	}))
	if err := errors.Join(faults...); err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if c.loops {
		options = append(options, cel.CostTracking(sizeCost{}), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(16))
	}
	c.program, err = env.Program(checked, options...)
	return c, err
}

func explain(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	if strings.HasPrefix(message, "undeclared reference") {
		message += "; the variables are args, tool, user and seen"
	}
	return fmt.Errorf("at character %d: %s", max(first.Location.Column(), 0)+1, message)
}

// study notes what one node of the expression uses, and refuses what the type checker cannot.
func (c *Condition) study(e ast.Expr) error {
	switch e.Kind() {
	case ast.ComprehensionKind:
		c.loops = true
	case ast.IdentKind:
		c.usesArgs, c.usesSeen = c.usesArgs || e.AsIdent() == "args", c.usesSeen || e.AsIdent() == "seen"
	case ast.LiteralKind:
		if text, ok := e.AsLiteral().(types.String); ok {
			c.names = append(c.names, string(text))
			c.usesAccess = c.usesAccess || text == "access"
		}
	case ast.SelectKind:
		of, name := e.AsSelect().Operand().AsIdent(), e.AsSelect().FieldName()
		c.names, c.usesAccess = append(c.names, name), c.usesAccess || name == "access"
		if known := members[of]; known != nil && !slices.Contains(known, name) {
			return fmt.Errorf("%s has no member %q, only %s", of, name, strings.Join(known, ", "))
		}
	case ast.CallKind:
		return c.studyCall(e.AsCall())
	}
	return nil
}

func (c *Condition) studyCall(call ast.CallExpr) error {
	name, args := call.FunctionName(), call.Args()
	if name == operators.In && args[1].AsIdent() == "seen" {
		if label, ok := args[0].AsLiteral().(types.String); ok {
			c.labels = append(c.labels, string(label))
		}
	}
	if !slices.Contains(quadratic, name) {
		return nil
	}
	if !call.IsMemberFunction() {
		args = args[1:]
	}
	if name == "format" {
		args = []ast.Expr{call.Target()}
	}
	if slices.ContainsFunc(args, func(arg ast.Expr) bool { return arg.Kind() != ast.LiteralKind }) {
		return fmt.Errorf("%s takes only patterns and texts that are written out, so that its cost is bounded", name)
	}
	return nil
}

// makeStrict replaces a comparison of a value whose type only the call will tell.
func makeStrict(e ast.Expr, written *ast.AST) {
	if e.Kind() != ast.CallKind {
		return
	}
	call := e.AsCall()
	untyped := func(arg ast.Expr) bool {
		kind := written.GetType(arg.ID())
		return kind.Kind() == types.DynKind ||
			kind.Kind() == types.ListKind && kind.Parameters()[0].Kind() == types.DynKind
	}
	if strict, ok := strictForms[call.FunctionName()]; ok && slices.ContainsFunc(call.Args(), untyped) {
		e.SetKindCase(ast.NewExprFactory().NewCall(e.ID(), strict, call.Args()...))
	}
}

// UsesArgs says that [Call.Args] is needed.
func (c *Condition) UsesArgs() bool { return c != nil && c.usesArgs }

// UsesSeen says that [Call.Seen] is needed.
func (c *Condition) UsesSeen() bool { return c != nil && c.usesSeen }

// UsesAccess says that the answer may depend on the tool's class.
func (c *Condition) UsesAccess() bool { return c != nil && c.usesAccess }

// Labels returns the texts x in each `x in seen`.
func (c *Condition) Labels() []string {
	if c == nil {
		return nil
	}
	return c.labels
}
