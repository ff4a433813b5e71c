package ledger

import "errors"

// IsRefusal says that err is, or wraps, an [*Error].
func IsRefusal(err error) bool {
	_, is := errors.AsType[*Error](err)
	return is
}
