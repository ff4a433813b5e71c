package preflight

import (
	"regexp"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
	"github.com/tdewolff/parse/v2/js"
)

const (
	// Only inside a function does esbuild accept both return and await.
	wrapperHead  = "async function __sandmeshScript() {"
	wrapperLines = 1

	// anonymousDefault replaces "export default", and so has its length.
	anonymousDefault = "var _default ="
	maxModuleLines   = 100
)

// stripped is JavaScript made from TypeScript.
type stripped struct {
	code       string
	input      string
	inputEdits []Edit
	sourceMap  []byte
	// defaultExport is the variable that holds the script's default export, if it had one.
	defaultExport string
	loader        esbuild.Loader
}

var (
	namedDefault     = regexp.MustCompile(`^(export\s+default\s+)(?:async\s+)?function\s+([\pL_$][\pL\d_$]*)`)
	variableExport   = regexp.MustCompile(`^export\s+default\s+([\pL_$][\pL\d_$]*)[ \t\r]*(?:;|\n|//|$)`)
	otherDefault     = regexp.MustCompile(`^export\s+default\b`)
	exportList       = regexp.MustCompile(`^export\s+(?:type\s*)?\{[^}]*\}`)
	listedDefault    = regexp.MustCompile(`([\pL_$][\pL\d_$]*)\s+as\s+default\b`)
	moduleKeyword    = regexp.MustCompile(`\b(?:import|(?:declare\s+)?namespace)\s*$`)
	importStatement  = regexp.MustCompile(`^import\b`)
	ambientNamespace = regexp.MustCompile(`^declare\s+namespace\b`)
	typeImport       = regexp.MustCompile(`^import\s+type\b[^'"]*['"][^'"\n]*['"]`)
)

func (s *stripped) origin(submitted string) Origin {
	return Origin{
		Submitted: submitted, Stripped: s.code, Input: s.input, InputEdits: s.inputEdits, SourceMap: s.sourceMap,
	}
}

// stripTypes can take minutes on a hostile text, so only a worker calls it.
func stripTypes(text string) (stripped, *Fault) {
	// JavaScript comes here too, if it has exports or ends in an object.
	// TypeScript would find a call in [a < b, c > (d)].
	if closesTypeArguments.MatchString(text) {
		if out, fault := stripAs(text, esbuild.LoaderJS); fault == nil && !out.comparesWithType() {
			return out, nil
		}
	}
	return stripAs(text, esbuild.LoaderTS)
}

func (s *stripped) comparesWithType() bool {
	tree, err := parseBody(s.code)
	return err == nil && tree.comparesWithType()
}

func stripAs(text string, loader esbuild.Loader) (stripped, *Fault) {
	out := stripped{input: text, loader: loader}
	fault := out.transformMending()
	if edits := asObject(out.input, out.finalObject(fault)); edits != nil {
		if text, _ := applyEdits(out.input, edits); out.transform(text) == nil {
			out.input, out.inputEdits = text, edits
			return out, nil
		}
	}
	return out, fault
}

// transformMending deals with module syntax, which is an error inside a function. Mending it where the
// parser reports it leaves strings alone.
func (s *stripped) transformMending() *Fault {
	for range maxModuleLines {
		problem := s.transform(s.input)
		if problem == nil {
			return nil
		}
		if fault := s.mendModuleSyntax(*problem); fault != nil {
			return fault
		}
	}
	return faultAt(Nowhere, CodeSyntax, "a script is not a module: remove its exports")
}

func (s *stripped) transform(text string) *esbuild.Message {
	result := esbuild.Transform(wrapperHead+"\n"+text+"\n}", esbuild.TransformOptions{
		Loader:         s.loader,
		Sourcemap:      esbuild.SourceMapExternal,
		SourcesContent: esbuild.SourcesContentExclude,
		LegalComments:  esbuild.LegalCommentsNone,
		Supported:      map[string]bool{"decorators": false, "using": false},
	})
	if len(result.Errors) > 0 {
		return &result.Errors[0]
	}
	s.code, s.sourceMap = unwrap(string(result.Code)), result.Map
	return nil
}

// unwrap keeps whatever helpers esbuild put before the function.
func unwrap(code string) string {
	head, end := strings.Index(code, wrapperHead), strings.LastIndexByte(code, '}')
	if head < 0 {
		return code
	}
	return blank(code[:end], head, head+len(wrapperHead))
}

func (s *stripped) mendModuleSyntax(problem esbuild.Message) *Fault {
	at := offsetOf(s.input, problem.Location)
	if keyword := moduleKeyword.FindStringIndex(s.input[:at]); keyword != nil {
		at = keyword[0]
	}
	rest := s.input[at:]
	var cut int
	switch {
	case typeImport.MatchString(rest):
		cut = len(typeImport.FindString(rest))
	case ambientNamespace.MatchString(rest):
		// Models paste what discovery showed them.
		cut = throughFirstBlock(rest)
	case strings.HasPrefix(rest, "namespace ") && strings.HasPrefix(problem.Text, `Expected ";"`):
		return faultAt(at, CodeSyntax, "a script cannot have a namespace: use a plain object")
	case importStatement.MatchString(rest):
		return forbidden(at, "import")
	case problem.Text != `Unexpected "export"`:
		return syntaxFault(s.input, at, problem.Text)
	case namedDefault.MatchString(rest):
		match := namedDefault.FindStringSubmatch(rest)
		cut, s.defaultExport = len(match[1]), match[2]
	case namesAValue(variableExport.FindStringSubmatch(rest)):
		match := variableExport.FindStringSubmatchIndex(rest)
		cut, s.defaultExport = match[3], rest[match[2]:match[3]]
	case otherDefault.MatchString(rest):
		cut, s.defaultExport = len(otherDefault.FindString(rest)), "_default"
		blanked := blank(s.input, at, at+cut)
		if strings.Contains(blanked[at:at+len(anonymousDefault)], "\n") {
			return faultAt(at, CodeSyntax, `write "export default" on one line, or use return`)
		}
		s.input = blanked[:at] + anonymousDefault + blanked[at+len(anonymousDefault):]
		return nil
	case exportList.MatchString(rest):
		list := exportList.FindString(rest)
		if match := listedDefault.FindStringSubmatch(list); namesAValue(match) {
			s.defaultExport = match[1]
		}
		cut = len(list)
	default:
		cut = min(len("export"), len(rest))
	}
	s.input = blank(s.input, at, at+cut)
	return nil
}

// namesAValue is false for no match, and for a keyword such as class.
func namesAValue(match []string) bool {
	if match == nil {
		return false
	}
	_, err := parseBody("return " + match[1])
	return err == nil
}

// throughFirstBlock returns the length of text up to the brace that closes its first one.
func throughFirstBlock(text string) int {
	for _, token := range (&tree{source: []byte(text)}).tokens(nil) {
		if token.kind == js.CloseBraceToken && token.depth == 0 {
			return token.end
		}
	}
	return len("declare")
}

// offsetOf puts what esbuild reports in the wrapper's last line at the end of the script.
func offsetOf(text string, location *esbuild.Location) int {
	end := len(strings.TrimRight(text, " \t\r\n"))
	if location == nil {
		return end
	}
	start := lineStart(text, location.Line-wrapperLines)
	if start == Nowhere {
		return end
	}
	return min(start+location.Column, end)
}

func syntaxFault(text string, at int, message string) *Fault {
	switch {
	case strings.TrimSpace(text[at:]) == "" &&
		(strings.HasSuffix(message, `"}"`) || strings.HasSuffix(message, "end of file")):
		message = "the script ends too early, or its brackets do not match"
	case message == `Expected ";" but found ":"`:
		message += "; to give an object as the result, write return { ... }"
	}
	const maxMessage = 300
	return faultAt(at, CodeSyntax, "%.*s", maxMessage, message)
}
