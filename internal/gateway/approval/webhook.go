package approval

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	announcePoll  = time.Second
	announceBatch = 8
	sendTimeout   = 15 * time.Second
	// attemptLease is when an attempt is made again whose process has died.
	attemptLease = 2 * sendTimeout
	// maxRetryAfter bounds the wait that a receiver can ask for.
	maxRetryAfter = time.Hour
)

// retryWaits follow the attempts that fail, in order.
var retryWaits = [...]time.Duration{
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour,
}

// Webhook is where waiting calls are announced, as Standard Webhooks specifies. Without a URL none is.
type Webhook struct {
	// URL may hold a secret.
	URL  string
	Keys [][]byte
}

// message is a webhook's body. It must hold nothing that a script chose.
type message struct {
	Type      string       `json:"type"`
	Timestamp time.Time    `json:"timestamp"`
	Data      announcement `json:"data"`
}

type announcement struct {
	ID        string    `json:"id"`
	Run       string    `json:"run"`
	Tool      string    `json:"tool"`
	User      string    `json:"user"`
	UserName  string    `json:"user_name,omitempty"`
	Rule      string    `json:"rule,omitempty"`
	URL       string    `json:"url,omitempty"`
	ExpiresAt time.Time `json:"expires_at"`
}

// UseWebhook applies to the pauses and the attempts that follow.
func (s *Service) UseWebhook(hook Webhook) { s.webhook.Store(&hook) }

// StartAnnouncing has this process send the webhooks that are due, until it stops. The store is their queue, so they
// outlast a restart, and none is sent for a call that no longer waits.
func (s *Service) StartAnnouncing() {
	s.announcing.Go(func() {
		client := &http.Client{Transport: web.NewTransport(), Timeout: sendTimeout, CheckRedirect: web.NoRedirects}
		defer client.CloseIdleConnections()
		for ctx := s.opts.Stopping; ctx.Err() == nil; {
			if s.announceDue(ctx, client) == announceBatch {
				continue
			}
			select {
			case <-s.requested:
			case <-time.After(announcePoll):
			case <-ctx.Done():
			}
		}
	})
}

// announceDue returns when a batch has been attempted, with its size.
func (s *Service) announceDue(ctx context.Context, client *http.Client) (attempted int) {
	hook := s.webhook.Load()
	if hook.URL == "" {
		return 0
	}
	due, _ := s.opts.Store.DueAnnouncements(ctx, s.opts.Deployment, announceBatch) // The store reports its own outage.
	var sending sync.WaitGroup
	defer sending.Wait()
	for _, listed := range due {
		a, err := s.opts.Store.Approval(ctx, listed.ID)
		left := listed.AttemptsLeft - 1
		if err != nil || s.opts.Store.ScheduleAnnouncement(ctx, a.ID, left+1, left, attemptLease) != nil {
			continue
		}
		attempted++
		body := s.messageFor(a)
		sending.Go(func() {
			response, err := hook.send(ctx, client, listed.ID, body)
			s.settleAttempt(ctx, listed.ID, left, response, err)
		})
	}
	return attempted
}

func (s *Service) messageFor(a store.Approval) []byte {
	details, _ := s.openDetails(a) // Another replica may have the key, so the link still serves.
	data := announcement{
		ID: a.ID, Run: a.Run, Tool: a.Name, User: a.User, UserName: details.UserName, Rule: details.Rule,
		ExpiresAt: a.Expires.UTC(),
	}
	if s.opts.BaseURL != "" {
		data.URL = s.opts.BaseURL + "/#/approvals/" + a.ID
	}
	return jsontext.Marshal(message{"approval.requested", a.Created.UTC(), data})
}

// receipt is what counts of a receiver's answer.
type receipt struct {
	status     int
	retryAfter time.Duration
}

// send gives an error, which does not hold the URL, unless the receiver has taken the message.
func (w *Webhook) send(ctx context.Context, client *http.Client, id string, body []byte) (receipt, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return receipt{}, web.Cause(err)
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	var signatures []string
	for _, key := range w.Keys {
		mac := hmac.New(sha256.New, key)
		mac.Write(fmt.Appendf(nil, "%s.%s.%s", id, now, body))
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	request.Header = http.Header{
		"User-Agent": {web.UserAgent}, "Content-Type": {"application/json"},
		"Webhook-Id": {id}, "Webhook-Timestamp": {now}, "Webhook-Signature": {strings.Join(signatures, " ")},
	}
	response, err := client.Do(request)
	if err != nil {
		return receipt{}, web.Cause(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("the receiver answered with status %d", response.StatusCode)
	}
	return receipt{response.StatusCode, web.RetryAfter(response.Header.Get("Retry-After"))}, err
}

// settleAttempt stores what follows an attempt, after which so many are left.
func (s *Service) settleAttempt(ctx context.Context, id string, left int, answer receipt, failure error) {
	next, wait := 0, time.Duration(0)
	switch log := s.opts.Log.With(zap.String("approval", id), zap.Error(failure)); {
	case failure == nil:
		s.opts.Metrics.Approvals("announced", 1)
	case ctx.Err() != nil:
		next = left + 1 // The next process makes this attempt again.
	case left == 0 || answer.status == http.StatusGone:
		s.opts.Metrics.Approvals("unannounced", 1)
		log.Error("approvals.webhook failed, and is given up; the call still waits in the console")
	default:
		next, wait = left, max(retryWaits[max(0, len(retryWaits)-left)], min(answer.retryAfter, maxRetryAfter))
		log.Warn("approvals.webhook failed, and will be tried again", zap.Duration("in", wait))
	}
	// If this fails, the lease lapses and the receiver gets the same id again.
	_ = s.opts.Store.ScheduleAnnouncement(context.WithoutCancel(ctx), id, left, next, wait)
}
