package call

import (
	"cmp"
	"slices"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/secret/redact"
)

// These start the two warnings about masks. Paused runs are stored with the first, and known by it.
const (
	maskedWarning   = "a secret was masked as " + redact.Mask
	maskSentWarning = "a write holds the text " + redact.Mask
)

// warnOfMask tells of what the backend masked during [send]. It must come before the script gets the answer.
func warnOfMask(a *attempt) {
	if !a.masks.Masked {
		return
	}
	a.origin.Warnings.addOnce(maskedWarning, ", first in the answer of "+cmp.Or(a.Via, a.Name)+
		", so that is not what the backend holds: do not write it back")
	a.pipeline.shownMasks.remember(a.origin.User, a.result)
}

// refuseMasks keeps a write from putting a mask in the place of real data.
func refuseMasks(a *attempt) Verdict {
	if !a.IsWrite() || !redact.HoldsMask(a.args) && !attachesMask(a) {
		return proceed
	}
	var source string
	switch {
	case anyStarts(a.origin.Warnings.List(), maskedWarning):
		source = "a result of this run"
	case a.pipeline.shownMasks.copiedIn(a.origin.User, a.args):
		source = "a result of an earlier run, with the same text beside it"
	default:
		a.origin.Warnings.addOnce(maskSentWarning, " (in the arguments of "+a.shownName()+
			"): if that was copied from a masked result, it takes the place of the real value")
		return proceed
	}
	return Fail(backend.CodeInvalidInput, "not sent: the arguments or their attachments hold %s, which stands for a "+
		"secret in %s, so the write would store the mask in place of the real value. Leave that part out, or use a tool "+
		"that changes only the rest; if a placeholder is what you want, write another one", redact.Mask, source)
}

// attachesMask looks at the attachments that a tool takes by their ids. The others have been expanded.
func attachesMask(a *attempt) bool {
	ids := anyID.FindAllString(string(a.args), -1)
	slices.Sort(ids)
	return slices.ContainsFunc(slices.Compact(ids), func(id string) bool {
		content, ok := a.origin.Attachments.Content(id)
		return ok && redact.HoldsMask(content.Data)
	})
}
