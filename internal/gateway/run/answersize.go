package run

import "time"

// EncodedCopies is how often an answer's text is in memory while a server encodes it.
const EncodedCopies = 4

// Size is about the number of bytes of the answer's JSON without its attachments, and of those.
func (a Answer) Size() (text, attached int64) {
	const perLine = 200
	size := len(a.Result) + len(a.ErrorDetails) + perLine*(len(a.Logs)+len(a.Calls))
	for _, line := range a.Logs {
		size += len(line.Text)
	}
	for _, c := range a.Calls {
		size += len(c.Arguments) + len(c.Result)
	}
	for _, attachment := range a.Attachments {
		attached += int64(len(attachment.Data))
	}
	return int64(size), attached
}

// Deadline is the end of the run's time, and so of a server's wait for the memory to encode the answer in.
func (a Answer) Deadline() time.Time {
	if a.deadline.IsZero() {
		return time.Now().Add(writeGrace)
	}
	return a.deadline
}
