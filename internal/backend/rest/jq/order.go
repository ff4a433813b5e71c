package jq

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"
)

// keyOrder gives back the order that gojq's maps lose. An object takes the order of one with the
// same keys in the filter or else the input. Failing that, keys go by where they were first seen.
type keyOrder struct {
	bySet map[string][]string
	rank  map[string]int
	// noted and ordered are the keys that came last, which the next object often has too.
	noted, ordered []string
}

func newKeyOrder() *keyOrder { return &keyOrder{bySet: map[string][]string{}, rank: map[string]int{}} }

// noteAll notes the objects of an input, inner ones first.
func (o *keyOrder) noteAll(value gjson.Result) {
	if value.Type != gjson.JSON {
		return
	}
	isObject, keys := value.IsObject(), make([]string, 0, 16)
	for key, member := range value.ForEach {
		if o.noteAll(member); isObject {
			keys = append(keys, key.Str)
		}
	}
	if !isObject || slices.Equal(keys, o.noted) {
		return
	}
	seen, distinct := map[string]bool{}, make([]string, 0, len(keys))
	for _, key := range keys {
		if !seen[key] {
			seen[key], distinct = true, append(distinct, key)
		}
	}
	o.note(distinct, false)
	o.noted = distinct
}

func setOf(keys []string) string { return strings.Join(slices.Sorted(slices.Values(keys)), "\x00") }

func (o *keyOrder) note(keys []string, wins bool) {
	set := setOf(keys)
	if _, known := o.bySet[set]; known && !wins {
		return
	}
	o.bySet[set] = keys
	for _, key := range keys {
		if _, seen := o.rank[key]; !seen {
			o.rank[key] = len(o.rank) - math.MaxInt32 // Below zero, so that unseen keys come last.
		}
	}
}

func (o *keyOrder) keysOf(object map[string]any) []string {
	fits := func(keys []string) bool {
		lacks := func(key string) bool { _, ok := object[key]; return !ok }
		return len(keys) == len(object) && !slices.ContainsFunc(keys, lacks)
	}
	if fits(o.ordered) {
		return o.ordered
	}
	keys := slices.Collect(maps.Keys(object))
	if o.ordered = o.bySet[setOf(keys)]; !fits(o.ordered) {
		slices.SortFunc(keys, func(a, b string) int {
			return cmp.Or(cmp.Compare(o.rank[a], o.rank[b]), cmp.Compare(a, b))
		})
		o.ordered = keys
	}
	return o.ordered
}

// writtenKeys finds object constructors by reflection, since gojq's syntax tree has no visitor.
func writtenKeys(query *gojq.Query) (all [][]string) {
	var visit func(reflect.Value)
	visit = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if object, ok := reflect.TypeAssert[*gojq.Object](v); ok && object != nil {
				all = append(all, constructorKeys(object))
			}
			visit(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				visit(v.Index(i))
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					visit(value)
				}
			}
		}
	}
	visit(reflect.ValueOf(query))
	return all
}

func constructorKeys(object *gojq.Object) (keys []string) {
	for _, member := range object.KeyVals {
		key := strings.TrimPrefix(member.Key, "$")
		if member.KeyString != nil {
			key = member.KeyString.Str
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
