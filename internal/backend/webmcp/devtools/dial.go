package devtools

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/web"
)

// Dial connects to a running browser, given its HTTP or WebSocket DevTools address.
func Dial(ctx context.Context, address string, maxMessage int) (*Conn, error) {
	endpoint, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	var link net.Conn
	client := &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			link, err = new(net.Dialer).DialContext(ctx, network, address)
			return link, err
		},
	}}
	// Chromium refuses a Host header that is neither localhost nor an IP address.
	host := endpoint.Host
	if endpoint.Scheme == "http" || endpoint.Scheme == "ws" {
		host = "localhost"
	}
	if strings.HasPrefix(endpoint.Scheme, "http") {
		endpoint.Path, err = socketPath(ctx, client, endpoint, host)
	}
	var socket *websocket.Conn
	if err == nil {
		socket, _, err = websocket.Dial(ctx, endpoint.String(), &websocket.DialOptions{HTTPClient: client, Host: host}) //nolint:bodyclose // the socket owns it
	}
	if err != nil {
		return nil, fmt.Errorf(`no browser answers at "devtools" (%w); `+
			`start one with --remote-debugging-port and check the address`, web.Cause(err))
	}
	socket.SetReadLimit(-1)
	conn := newConn(webSocket{socket}, maxMessage)
	conn.LocalIP, _, _ = net.SplitHostPort(link.LocalAddr().String())
	conn.PeerIP, _, _ = net.SplitHostPort(link.RemoteAddr().String())
	return conn, nil
}

// socketPath takes only the path from the browser, which does not know under which name it was reached.
func socketPath(ctx context.Context, client *http.Client, endpoint *url.URL, host string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.JoinPath("json/version").String(), nil)
	if err != nil {
		return "", err
	}
	request.Host = host
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	socket, err := url.Parse(gjson.GetBytes(body, "webSocketDebuggerUrl").Str)
	if err != nil || socket.Host == "" {
		return "", fmt.Errorf("/json/version answered %s without a webSocketDebuggerUrl", response.Status)
	}
	return socket.Path, nil
}

type webSocket struct{ conn *websocket.Conn }

func (w webSocket) read(into *message) error {
	_, reader, err := w.conn.Reader(context.Background())
	if err == nil {
		_, err = io.Copy(into, reader)
	}
	return err
}

func (w webSocket) write(data []byte) error {
	return w.conn.Write(context.Background(), websocket.MessageText, data)
}

func (w webSocket) close() { _ = w.conn.CloseNow() }
