package accounts

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// noteTimeout bounds what a note adds to a call.
const noteTimeout = 2 * time.Second

// noteRefused keeps with a stored account whether the backend refused it when it was last used, so that every process
// can say so. The account is still tried: the refusal may have been the backend's mistake.
func (u *upstream) noteRefused(ctx context.Context, c credential, refused bool) {
	if c.record.ID == "" || refused != c.record.Refused.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTimeout)
	defer cancel()
	s, key := u.service, u.key(c.user)
	err := s.locked(ctx, key, func() error {
		var now record
		// Of calls made side by side, only the first writes.
		if err := s.read(ctx, key, &now); err != nil || now.ID != c.record.ID || refused != now.Refused.IsZero() {
			return err
		}
		now.Refused = time.Time{}
		if refused {
			now.Refused = time.Now()
		}
		return s.write(ctx, key, now, time.Time{})
	})
	if err != nil {
		u.log.Debug("cannot note whether a credential works", zap.String("user", c.user), zap.Error(err))
	}
}
