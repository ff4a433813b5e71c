package signin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const (
	// anyTenant stands in the issuer of Entra ID's endpoints for several tenants, "common" and "organizations".
	anyTenant = "{tenantid}"
	google    = "https://accounts.google.com"
)

// entraTenant matches an issuer of Entra ID, which can be asked under a tenant's name and answers with its id.
var entraTenant = regexp.MustCompile(`^(https://login\.microsoftonline\.(?:com|us)/)[\w.-]+(/v2\.0)$`)

// metadata is a provider's description of itself (RFC 8414, OpenID Connect Discovery).
type metadata struct {
	oauthex.AuthServerMeta
	IDTokenAlgorithms []string `json:"id_token_signing_alg_values_supported"`
}

func (m *metadata) isOpenID() bool {
	return len(m.IDTokenAlgorithms) > 0 || slices.Contains(m.ScopesSupported, "openid")
}

func (m *metadata) wantsSecretInBody() bool {
	methods := m.TokenEndpointAuthMethodsSupported
	return slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic")
}

// describeIssuer does not check whose description it has found.
func describeIssuer(ctx context.Context, network Network, client *http.Client, issuer string) (
	meta metadata, found bool, err error,
) {
	if err := network.check(issuer); err != nil {
		return meta, false, fmt.Errorf("the server's provider %q cannot be used, since %w", quote(issuer), err)
	}
	address, _ := url.Parse(issuer) // It has been checked.
	origin, path := address.Scheme+"://"+address.Host, strings.TrimSuffix(address.EscapedPath(), "/")
	found, err = fetchFirst(ctx, client, &meta,
		origin+serverPath+path, origin+openIDPath+path, origin+path+openIDPath, origin+path+serverPath)
	return meta, found, err
}

// describes says that metadata which names the issuer stated is that of the one that was asked.
func describes(stated, asked string) bool {
	stated, asked = strings.TrimSuffix(stated, "/"), strings.TrimSuffix(asked, "/")
	return isIssuer(stated, asked) ||
		entraTenant.MatchString(stated) &&
			isIssuer(entraTenant.ReplaceAllString(stated, "${1}"+anyTenant+"${2}"), asked)
}

var tenantName = regexp.MustCompile(`^\w[\w.-]*$`)

// isIssuer compares as RFC 9207 says, letter for letter, except that [anyTenant] stands for one segment of the path.
func isIssuer(stated, named string) bool {
	want, got := strings.Split(stated, "/"), strings.Split(named, "/")
	const firstOfPath = 3
	if at := slices.Index(want, anyTenant); at >= firstOfPath && at < len(got) && tenantName.MatchString(got[at]) {
		want[at] = got[at]
	}
	return slices.Equal(want, got)
}
