package armsim

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

var (
	metadataPath  = pathPattern("/metadata/endpoints")
	discoveryPath = pathPattern("/*/v2.0/.well-known/openid-configuration")
	tokenPath     = pathPattern("/*/oauth2/v2.0/token")
)

// signIn answers the requests for cloud metadata, OpenID discovery and tokens. It returns nil for any other request.
func signIn(c *call) *reply {
	switch {
	case c.Method == http.MethodGet && c.is(metadataPath):
		return answer(http.StatusOK, fmt.Appendf(nil,
			`{"name":"Sim","resourceManager":%[1]s,"microsoftGraphResourceId":%[1]s,"graph":%[1]s,`+
				`"logAnalyticsResourceId":%[1]s,`+
				`"suffixes":{"keyVaultDns":"vault.invalid","storage":"storage.invalid"},`+
				`"authentication":{"loginEndpoint":%[1]s,"audiences":[%[1]s],`+
				`"tenant":"common","identityProvider":"AAD"}}`,
			encode(c.origin)))
	case c.Method == http.MethodGet && c.is(discoveryPath):
		tenant := c.origin + c.prefix(1).id
		return answer(http.StatusOK, encode(map[string]string{
			"issuer":                 tenant + "/v2.0",
			"token_endpoint":         tenant + "/oauth2/v2.0/token",
			"authorization_endpoint": tenant + "/oauth2/v2.0/authorize",
		}))
	case c.Method == http.MethodPost && c.is(tokenPath):
		form, _ := url.ParseQuery(string(c.Body)) // any credential is accepted, so errors do not matter
		audience, _, _ := strings.Cut(form.Get("scope"), "/.default")
		return answer(http.StatusOK, fmt.Appendf(nil, `{"token_type":"Bearer","expires_in":3600,"access_token":%q}`,
			Token(c.parts[0], form.Get("client_id"), audience)))
	}
	return nil
}

// Token returns an unsigned JWT, with the claims that the azurerm provider and Azurite read.
func Token(tenant, client, audience string) string {
	part := base64.RawURLEncoding.EncodeToString
	now := time.Now().Unix()
	claims := encode(map[string]any{
		"tid": tenant, "appid": client, "oid": "00000000-0000-0000-0000-0000000000ff", "aud": audience,
		"iss": "https://sts.windows.net/" + tenant + "/", "iat": now - 60, "nbf": now - 60, "exp": now + 3600,
	})
	return part([]byte(`{"alg":"none","typ":"JWT"}`)) + "." + part(claims) + "." + part([]byte("unsigned"))
}

// tokenClaims returns the string-valued claims of a request's token. A token that is not a JWT has none.
func tokenClaims(header http.Header) map[string]string {
	claims := map[string]string{}
	_, rest, _ := strings.Cut(header.Get("Authorization"), ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded)
	members, _ := parseObject(payload)
	for name, value := range members {
		if value.Kind() == '"' {
			claims[name] = text(value)
		}
	}
	return claims
}
