package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/web"
)

const healthTimeout = 4 * time.Second

func healthCommand() *cobra.Command {
	var address string
	var ready, insecure bool
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Ask a running server whether it is alive, or ready",
		Long:  "Ask a running server whether it is alive, or ready. The exit status is 1 if it is not. This is the health check for images without curl.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			base := web.ParseURL(address)
			if base == nil {
				return fmt.Errorf("--url is %q, want an address such as http://127.0.0.1:8123", address)
			}
			route := base.JoinPath("health")
			if ready {
				route = base.JoinPath("ready")
			}
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, route.String(), nil)
			if err != nil {
				return err
			}
			// A proxy's answer, or that of a page that it redirects to, says nothing about the server.
			client := &http.Client{
				Timeout:       healthTimeout,
				Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: insecure}},
				CheckRedirect: web.NoRedirects,
			}
			answer, err := client.Do(request)
			if err != nil {
				return fmt.Errorf("%w; is sandmesh serve running at --url?", err)
			}
			defer answer.Body.Close()
			body, _ := io.ReadAll(io.LimitReader(answer.Body, 4<<10))
			state := plaintext.Printable(gjson.GetBytes(body, "status").Str)
			switch {
			case state == "":
				return fmt.Errorf("%s answered %d without a state; give the server's base address as --url", route.Redacted(), answer.StatusCode)
			case answer.StatusCode != http.StatusOK:
				return fmt.Errorf("the server is %s", state)
			}
			fmt.Println(state)
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "url", "http://127.0.0.1:8123", "the server's base `URL`")
	cmd.Flags().BoolVar(&ready, "ready", false, "ask whether it has loaded its backends and is not draining")
	cmd.Flags().BoolVar(&insecure, "insecure", false, "accept any certificate, as when asking by a loopback address")
	return cmd
}
