package jsonpath

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// Condition is a path whose value is taken as true or false, or a comparison of a path with a path or a literal.
type Condition struct {
	left, right *Path
	operator    string
	literal     gjson.Result
}

var (
	comparison = regexp.MustCompile(`^(.+?)\s*(<=|>=|!==?|===?|<|>)\s*(.+)$`)
	decimal    = regexp.MustCompile(`^-?\d{1,100}(\.\d{1,100})?$`)
)

// ParseCondition reads texts such as "$.more", "$.page < $.pages" and "$.next != null".
func ParseCondition(text string) (c *Condition, err error) {
	c = &Condition{}
	match := comparison.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		c.left, err = Parse(text)
		return c, err
	}
	if c.left, err = Parse(match[1]); err != nil {
		return nil, err
	}
	c.operator = match[2][:min(2, len(match[2]))]
	switch right := match[3]; {
	case right[0] == '$':
		c.right, err = Parse(right)
	case len(right) > 1 && right[0] == '\'' && right[len(right)-1] == '\'':
		c.literal = gjson.Result{Type: gjson.String, Str: right[1 : len(right)-1]}
	case gjson.Valid(right):
		c.literal = gjson.Parse(right)
	default:
		err = fmt.Errorf("cannot read %q; compare with a path, a number, null or quoted text", text)
	}
	return c, err
}

// Holds evaluates the condition. It is not known if c is nil or value lacks what it asks about.
func (c *Condition) Holds(value gjson.Result) (holds, known bool) {
	if c == nil {
		return false, false
	}
	left, right := c.left.Get(value), c.literal
	if c.right != nil {
		right = c.right.Get(value)
	}
	if c.operator == "" {
		text := left.String()
		return text != "" && text != "false" && text != "0", left.Exists()
	}
	order := compare(left, right)
	switch c.operator {
	case "==":
		return order == 0, true
	case "!=":
		return order != 0, true
	}
	if left.Type == gjson.Null || right.Type == gjson.Null {
		return false, false
	}
	isOrdered := order < 0 && c.operator[0] == '<' || order > 0 && c.operator[0] == '>'
	return isOrdered || order == 0 && len(c.operator) == 2, true
}

// compare takes an absent value, null and empty text as the same, and numbers in quotes as numbers.
func compare(left, right gjson.Result) int {
	a, b := left.String(), right.String()
	if decimal.MatchString(a) && decimal.MatchString(b) {
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		return x.Cmp(y)
	}
	return cmp.Compare(a, b)
}
