package embedding

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	// requestTexts is the most that Hugging Face's server takes by default.
	requestTexts = 32
	// requestText counts bytes. In English that is about 500 tokens, the limit of many models.
	requestText = 2000
	// answerPerText allows for the largest vector in indented JSON.
	answerPerText  = maxDims * 40
	requestTimeout = time.Minute
	retries        = 3
	longestWait    = 30 * time.Second
)

// endpoint is an OpenAI-compatible server.
type endpoint struct {
	spec     Spec
	client   *http.Client
	prefixes prefixes
	// shown is the address without what may be secret.
	shown string
	// private says that requests carry a secret. A server may repeat it in any form, so then its words are not quoted.
	private bool
}

func openEndpoint(spec Spec) (Encoder, error) {
	address := web.ParseURL(spec.URL)
	switch {
	case address == nil:
		return nil, errors.New("the embeddings endpoint's url must be an address such as https://api.openai.com/v1")
	case spec.Name == "":
		return nil, errors.New("the embeddings endpoint needs the name of a model")
	case strings.ContainsFunc(spec.APIKey, unicode.IsControl):
		return nil, errors.New("the embeddings endpoint's key has a line break or another control character; remove it")
	}
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/embeddings") + "/embeddings"
	spec.URL = address.String()
	return &endpoint{
		spec: spec, prefixes: prefixesOf(spec.Name),
		shown:   address.Scheme + "://" + address.Host + address.EscapedPath(),
		private: spec.APIKey != "" || address.User != nil || address.RawQuery != "",
		client: &http.Client{
			Transport: web.NewTransport(), Timeout: requestTimeout,
			// A redirect would take the key and the texts to where the operator did not send them.
			CheckRedirect: web.NoRedirects,
		},
	}, nil
}

func (e *endpoint) Info() Info {
	return Info{Name: e.spec.Name, ID: newID(e.shown, e.spec.Name), Remote: true, Memory: 4 << 20}
}

func (e *endpoint) Embed(ctx context.Context, kind Kind, texts []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, requestTexts) {
		inputs := make([]string, len(batch))
		for i, text := range batch {
			// OpenAI refuses an empty text.
			inputs[i] = cmp.Or(strings.TrimSpace(e.prefixes[kind]+plaintext.Head(text, requestText)), "-")
		}
		more, err := e.embed(ctx, kind, inputs)
		vectors = append(vectors, more...)
		if slices.ContainsFunc(more, func(v []float32) bool { return len(v) != len(vectors[0]) }) {
			err = errors.New("its vectors differ in size")
		}
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("the embeddings endpoint %s: %w", e.shown, context.Cause(ctx))
		case err != nil:
			return nil, fmt.Errorf("the embeddings endpoint %s: %w", e.shown, err)
		}
	}
	return vectors, nil
}

// failure is a request that gave no vectors.
type failure struct {
	text string
	// tooLarge says that less input may succeed, and passing that the same may, after wait.
	tooLarge, passing bool
	wait              time.Duration
}

func (f *failure) Error() string { return f.text }

// embed halves a request that is too large, since a server does not tell its limits. It retries only for documents:
// somebody waits for a query.
func (e *endpoint) embed(ctx context.Context, kind Kind, inputs []string) ([][]float32, error) {
	const shortest = 128
	for attempt := 0; ; attempt++ {
		vectors, err := e.request(ctx, inputs)
		f, _ := errors.AsType[*failure](err)
		switch {
		case f == nil:
			return vectors, err
		case f.tooLarge && len(inputs) > 1:
			first, err := e.embed(ctx, kind, inputs[:len(inputs)/2])
			if err != nil {
				return nil, err
			}
			second, err := e.embed(ctx, kind, inputs[len(inputs)/2:])
			return append(first, second...), err
		case f.tooLarge && len(inputs[0]) > shortest:
			return e.embed(ctx, kind, []string{plaintext.Head(inputs[0], len(inputs[0])/2)})
		case !f.passing || kind == Query || attempt == retries || f.wait > longestWait:
			return nil, err
		}
		select {
		case <-time.After(max(f.wait, 250*time.Millisecond<<attempt)):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (e *endpoint) request(ctx context.Context, inputs []string) ([][]float32, error) {
	body, _ := json.Marshal(map[string]any{"model": e.spec.Name, "input": inputs}) // Strings always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.spec.URL, bytes.NewReader(body))
	if err != nil {
		return nil, web.Cause(err)
	}
	request.Header = web.NewHeader(ctx)
	request.Header.Set("Content-Type", "application/json")
	// With this, Go repeats a request that met a connection which the server had closed. The header is not sent.
	request.Header["Idempotency-Key"] = nil
	if e.spec.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+e.spec.APIKey)
	}
	answer, err := e.client.Do(request)
	if err != nil {
		return nil, e.unreachable(err)
	}
	defer answer.Body.Close()
	limit := int64(len(inputs)) * answerPerText
	data, err := io.ReadAll(io.LimitReader(answer.Body, limit+1))
	switch {
	case answer.StatusCode != http.StatusOK:
		return nil, e.refused(answer, data)
	case err != nil:
		return nil, e.unreachable(err)
	case int64(len(data)) > limit:
		return nil, fmt.Errorf("its answer is larger than %d KiB", limit>>10)
	}
	return parseVectors(data, len(inputs))
}

// quoted matches where net/http repeats what a server sent.
var quoted = regexp.MustCompile(`(?s)[\s:]*".*`)

func (e *endpoint) unreachable(err error) error {
	text := web.Cause(err).Error()
	if e.private {
		text = quoted.ReplaceAllString(text, "")
	}
	return &failure{text: plaintext.Printable(plaintext.Clip(text, 300)) + "; check that it is running", passing: true}
}

var aboutSize = regexp.MustCompile(
	`(?i)too (large|long|many)|maximum|context (length|size)|batch size|less than \d+ tokens`)

func (e *endpoint) refused(answer *http.Response, body []byte) error {
	status := answer.StatusCode
	f := &failure{text: fmt.Sprintf("it answered %d", status), wait: web.RetryAfter(answer.Header.Get("Retry-After"))}
	var message string
	for _, path := range []string{"error.message", "error", "message", "detail"} {
		message = cmp.Or(message, gjson.GetBytes(body, path).Str)
	}
	if message != "" && !e.private {
		f.text += fmt.Sprintf(" (%.200q)", message)
	}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		f.text += "; check the key in the variable that api_key_env names"
	case status == http.StatusTooManyRequests:
		f.text, f.passing = f.text+"; check the account's rate limit and quota", true
	case status < http.StatusBadRequest:
		f.text += "; redirects are not followed, so give the final address as url"
	case status == http.StatusRequestEntityTooLarge, aboutSize.MatchString(message):
		f.text, f.tooLarge = f.text+"; raise the server's limit on input", true
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		f.text, f.passing = f.text+"; see the server's log", true
	default:
		f.text += fmt.Sprintf("; check that url ends as the server wants, often in /v1, and that it has the model %q",
			e.spec.Name)
	}
	return f
}

// parseVectors puts an answer's vectors into the order of the inputs.
func parseVectors(data []byte, count int) ([][]float32, error) {
	list := gjson.GetBytes(data, "data")
	if !json.Valid(data) || !list.IsArray() {
		return nil, errors.New("its answer is not a list of embeddings in OpenAI's format; " +
			"check url, which often ends in /v1")
	}
	if got := list.Get("#").Int(); got != int64(count) {
		return nil, fmt.Errorf("it gave %d vectors for %d texts", got, count)
	}
	vectors := make([][]float32, count)
	for i, item := range list.Array() {
		// Some servers leave out the index.
		if index := item.Get("index"); index.Exists() {
			i = int(index.Int())
		}
		if i < 0 || i >= count || vectors[i] != nil {
			return nil, errors.New("its vectors' indexes do not match the texts")
		}
		valid := true
		item.Get("embedding").ForEach(func(_, value gjson.Result) bool {
			vectors[i] = append(vectors[i], float32(value.Num))
			valid = value.Type == gjson.Number && len(vectors[i]) <= maxDims
			return valid
		})
		if !valid || len(vectors[i]) < 2 || !normalize(vectors[i]) {
			return nil, fmt.Errorf("it gave an embedding that is not a list of 2 to %d numbers, or is zero", maxDims)
		}
	}
	return vectors, nil
}
