package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/redact"
)

// masked hides a backend's secrets in its listings, results and errors. It changes only copies.
type masked struct {
	inner   backend.Backend
	secrets *redact.Redactor
}

func (m masked) Run(ctx context.Context, report func(backend.Listing)) {
	m.inner.Run(ctx, func(listing backend.Listing) {
		if listing.Err != nil {
			listing.Err = errors.New(m.secrets.Message(listing.Err.Error()))
		}
		listing.Warnings = m.messages(listing.Warnings)
		listing.Tools = slices.Clone(listing.Tools)
		for i := range listing.Tools {
			tool := &listing.Tools[i]
			tool.Description = m.secrets.Text(tool.Description)
			tool.Notes = m.secrets.Text(tool.Notes)
			tool.InputSchema = m.secrets.JSON(tool.InputSchema)
			tool.OutputSchema = m.secrets.JSON(tool.OutputSchema)
		}
		report(listing)
	})
}

func (m masked) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	result, err := m.inner.Call(ctx, call)
	if err != nil {
		failure := backend.Error{Code: backend.CodeInternal, Message: err.Error(), Unanswered: true}
		if known, ok := errors.AsType[*backend.Error](err); ok {
			failure = *known
		}
		failure.Message = m.secrets.Message(failure.Message)
		failure.Detail = m.secrets.Message(failure.Detail)
		failure.ProviderCode = m.secrets.Message(failure.ProviderCode)
		return backend.Result{}, &failure
	}
	result.Value = m.secrets.JSON(result.Value)
	result.Next = m.secrets.JSON(result.Next)
	result.Warnings = m.messages(result.Warnings)
	result.Attachments = slices.Clone(result.Attachments)
	for i := range result.Attachments {
		attachment := &result.Attachments[i]
		attachment.MIMEType = m.secrets.Text(attachment.MIMEType)
		attachment.URI = m.secrets.Text(attachment.URI)
		attachment.Data = m.secrets.Bytes(attachment.Data)
	}
	return result, nil
}

func (m masked) messages(messages []string) (hidden []string) {
	for _, message := range messages {
		hidden = append(hidden, m.secrets.Message(message))
	}
	return hidden
}
