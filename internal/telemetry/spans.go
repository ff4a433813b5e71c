package telemetry

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

var tracer = otel.Tracer("github.com/sandmesh/sandmesh")

// StartSpan takes attributes as name and value in turn. Like log lines, they hold no script, argument, result or
// message.
func StartSpan(
	ctx context.Context, name string, kind trace.SpanKind, attributes ...string,
) (context.Context, trace.Span) {
	ctx, span := tracer.Start(ctx, name, trace.WithSpanKind(kind))
	for i := 0; i < len(attributes) && span.IsRecording(); i += 2 {
		span.SetAttributes(attribute.String(attributes[i], attributes[i+1]))
	}
	return ctx, span
}

// EndSpan takes ok, approval_required or an error's code.
func EndSpan(span trace.Span, outcome string) {
	if span.IsRecording() {
		span.SetAttributes(attribute.String("sandmesh.outcome", outcome))
		if outcome != "ok" && outcome != "approval_required" {
			span.SetStatus(codes.Error, outcome)
		}
	}
	span.End()
}
