package lint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
)

var (
	// pagingName matches a name's words, joined by spaces.
	pagingName = regexp.MustCompile(`\b(limit|offset|cursor|pages?|pagination|paging|pagesize|perpage|maxresults)\b` +
		`|^(n|k|num|max|top|take|skip|first|last|size|count|rows|head|tail|after|start index|starting after)$` +
		`|^(max|maximum|num|n|top|number of) ` +
		`(n|k|num|count|results?|items|rows|records|entries|hits|matches|keys|[a-z]+ results)$` +
		`|^(row|result|results|item|batch) (count|size|num)$|^(next|continuation) token$`)
	// countName is looser: in a list's parameters, max_studies is a limit.
	countName   = regexp.MustCompile(`^(max|maximum|num|top|number of) [a-z]+s\b| count$`)
	statedBound = regexp.MustCompile(`(?i)\b(up to|at most|top|first|last|latest|limited to|max|maximum|maximum of|` +
		`no more than):? (the )?\d|\b\d+ (most|latest|results|items)\b`)

	listVerbs = setOf("list search")
	// otherVerbs make "list" or "search" in a name a noun, as in create_list.
	otherVerbs = setOf(`create add update edit set delete remove clear rename move replace save insert append
		start stop cancel subscribe unsubscribe import upload send post put patch count check`)
	readVerbs = setOf("get fetch find")
)

func isPaging(name string) bool { return pagingName.MatchString(strings.Join(words(name), " ")) }

func (t *tool) unboundedList() string {
	if !t.lists() || takesLimit(t.input, 1) || statedBound.MatchString(t.Description) ||
		isBounded(newSchema(t.OutputSchema)) {
		return ""
	}
	return "returns a list, and takes no limit or page"
}

func (t *tool) lists() bool {
	if t.Access == index.Dangerous || otherVerbs.hasAny(t.nameWords) {
		return false
	}
	if t.Access == index.Read && newSchema(t.OutputSchema).text("type") == "array" {
		return true
	}
	if at := slices.IndexFunc(t.nameWords, func(word string) bool { return readVerbs[word] }); at >= 0 {
		// In get_list, only the description tells whether one list is meant or many things.
		return slices.Contains(t.nameWords[at:], "all") || t.describesList()
	}
	return listVerbs.hasAny(t.nameWords) || t.describesList()
}

func (t *tool) describesList() bool {
	opening := strings.Join(t.descriptionWords[:min(len(t.descriptionWords), 5)], " ")
	return listOpening.MatchString(opening)
}

var listOpening = regexp.MustCompile(`^(lists?|search(es)?|` +
	`(gets?|returns?|retrieves?|fetch(es)?) (all|every|(a |the )?list of)) `)

// takesLimit looks so many levels into parameters that are objects.
func takesLimit(input schema, depth int) bool {
	parameters := input.properties()
	// They could all refer to one large object.
	if len(parameters) > maxSchemaVisits {
		depth = 0
	}
	for name, parameter := range parameters {
		if isPaging(name) || countName.MatchString(strings.Join(words(name), " ")) ||
			depth > 0 && takesLimit(parameter, depth-1) {
			return true
		}
	}
	return false
}

func isBounded(output schema) bool {
	for _, field := range output.properties() {
		if field.has("maxItems") {
			return true
		}
	}
	return output.has("maxItems")
}
