package rules

import (
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// No condition can spell these names.
const equalsName, differsName, inName = "@equals", "@differs", "@among"

const confusedTypes = "an argument has another type than the value that it is compared with, such as a number in quotes"

// strictFunctions compare as CEL does, but give an error where a server could take two unequal values for the same.
func strictFunctions() (functions []cel.EnvOption) {
	differs := func(a, b ref.Val) ref.Val {
		same := equals(a, b)
		if answer, ok := same.(types.Bool); ok {
			return !answer
		}
		return same
	}
	for name, compare := range map[string]func(a, b ref.Val) ref.Val{
		equalsName: equals, differsName: differs, inName: among,
	} {
		functions = append(functions, cel.Function(name,
			cel.Overload(name, []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType),
			cel.SingletonBinaryBinding(compare)))
	}
	return functions
}

func equals(a, b ref.Val) ref.Val {
	if a.Type() != b.Type() && (passesFor(a, b) || passesFor(b, a)) {
		return types.NewErrFromString(confusedTypes)
	}
	return types.Equal(a, b)
}

func among(item, container ref.Val) ref.Val {
	list, isList := container.(traits.Lister)
	if !isList {
		if members, ok := container.(traits.Container); ok {
			return members.Contains(item)
		}
		return types.MaybeNoSuchOverloadErr(container)
	}
	var answer ref.Val = types.False
	for i := range list.Size().(types.Int) {
		switch same := equals(item, list.Get(i)); same {
		case types.True:
			return same
		case types.False:
		default:
			answer = same
		}
	}
	return answer
}

// passesFor says that a lenient server could take a for b, which has another type.
func passesFor(a, b ref.Val) bool {
	switch a := a.(type) {
	case types.String:
		text := strings.TrimSpace(string(a))
		_, notDecimal := strconv.ParseFloat(text, 64)
		_, notWhole := strconv.ParseInt(text, 0, 64)
		return isNumber(b) && (notDecimal == nil || notWhole == nil)
	case types.Bool: // JavaScript and Python take any value for true or false.
		return b.Type() != types.NullType
	case traits.Lister: // In a query, a list of one is the same as its item.
		return isNumber(b) || b.Type() == types.StringType
	}
	return false
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.DoubleType || v.Type() == types.UintType
}
