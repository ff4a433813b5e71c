package rest

import (
	"context"
	"unsafe"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// reserve adds to the call's lease. Its failure has the outcome of a request that was not sent.
func reserve(ctx context.Context, bytes int) *backend.Error {
	return waitFailure(ctx, ledger.From(ctx).Grow(ctx, ledger.Call, int64(bytes)))
}

func release(ctx context.Context, bytes int) { ledger.From(ctx).Shrink(ledger.Call, int64(bytes)) }

// reserved is what the call's lease has now.
func reserved(ctx context.Context) int { return int(ledger.From(ctx).Size(ledger.Call)) }

// releaseTo gives back all that the call's lease has above a size.
func releaseTo(ctx context.Context, bytes int) { release(ctx, reserved(ctx)-bytes) }

// compute takes a turn on a processor for a pass over so many bytes.
func compute(ctx context.Context, bytes int) (done func(), _ *backend.Error) {
	done, err := ledger.Compute(ctx, bytes)
	return done, waitFailure(ctx, err)
}

// waitFailure words the failure of a wait for memory or a processor, and passes nil on.
func waitFailure(ctx context.Context, err error) *backend.Error {
	switch {
	case err == nil:
		return nil
	case ledger.IsRefusal(err):
		return backend.Errorf(backend.CodeUnavailable, "%v", err)
	}
	return interruption(ctx)
}

// failedAfterSuccess is a failure that kept the answer to a successful request from being given. It passes nil on.
func failedAfterSuccess(got *answer, failure *backend.Error) *backend.Error {
	if failure == nil {
		return nil
	}
	failure.HTTPStatus = got.status
	return failure.Mark(backend.Done)
}

// asString spares a copy of bytes that nobody changes any more.
func asString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// asBytes spares a copy for those who only read.
func asBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// liesIn reports whether part shares its memory with whole.
func liesIn(part, whole string) bool {
	offset := uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole)))
	return offset < uintptr(len(whole))
}

// buffer is bytes whose capacity is reserved.
type buffer []byte

func (b *buffer) add(ctx context.Context, data ...[]byte) error {
	for _, more := range data {
		if needed := len(*b) + len(more); needed > cap(*b) {
			size := max(needed, cap(*b)*3/2, 1024)
			if err := ledger.From(ctx).Grow(ctx, ledger.Call, int64(size)); err != nil {
				return err
			}
			old := *b
			*b = append(make([]byte, 0, size), old...)
			release(ctx, cap(old))
		}
		*b = append(*b, more...)
	}
	return nil
}
