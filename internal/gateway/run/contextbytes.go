package run

// toolBytes is the size of the results that the caller's script received. What a script tool read for itself is left
// out, since a model that called that tool directly would not have seen it either.
func (r *run) toolBytes() (size int64) {
	for _, c := range r.calls.all() {
		if c.Finished && c.Via == "" && c.Report.OK() {
			size += c.Report.ResultBytes
		}
	}
	return size
}

// contentBytes is the size of all in the answer that can come from a tool or the script.
func (a Answer) contentBytes() int64 {
	size := len(a.Result)
	if a.Error != nil {
		size += len(a.Error.Message)
	}
	for _, line := range a.Logs {
		size += len(line.Text)
	}
	for _, c := range a.Calls {
		if size += len(c.Arguments) + len(c.Result); c.Error != nil {
			size += len(c.Error.Message)
		}
	}
	for _, attachment := range a.Attachments {
		size += len(attachment.Data)
	}
	return int64(size)
}
