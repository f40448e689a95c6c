package azure

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const cliName = "the Azure CLI (no ARM_* or AZURE_* credential is set)"

// cliInTenant signs in through `az login`, with the account in one tenant.
func (s *signIn) cliInTenant() (identity, error) {
	return s.identity(cliName, s.cliHint(""), func() (azcore.TokenCredential, error) {
		return cliAccount("", s.tenant)
	})
}

// cliBySubscription signs in through `az login`, for each request with the
// account that has its subscription. So one run may span tenants.
func (s *signIn) cliBySubscription() (identity, error) {
	// As for the provider, the environment names the usual account.
	usual := func() (azcore.TokenCredential, error) {
		return cliAccount(s.env.get("ARM_SUBSCRIPTION_ID"), s.tenant)
	}
	id, err := s.identity(cliName, s.cliHint(" as someone who has the subscription"), usual)
	id.perSubscription = true
	id.credential = func(subscription string) (azcore.TokenCredential, error) {
		otherwise, err := usual()
		if err != nil || subscription == "" || strings.EqualFold(subscription, s.env.get("ARM_SUBSCRIPTION_ID")) {
			return otherwise, err
		}
		// az lists subscriptions when it signs in, and does not know later ones.
		owner, err := cliAccount(subscription, "")
		return secondChoice{first: owner, second: otherwise, after: unknownSubscription}, err
	}
	return id, err
}

func (s *signIn) cliHint(as string) string {
	login := "az login"
	if s.tenant != "" {
		login += " --tenant " + oneLine(s.tenant)
	}
	return "run `" + login + "`" + as + ", or set ARM_TENANT_ID, ARM_CLIENT_ID and ARM_CLIENT_SECRET"
}

// cliAccount picks one of az's accounts by a subscription or else a tenant,
// since az refuses the two together. With neither, it is az's default.
func cliAccount(subscription, tenant string) (azcore.TokenCredential, error) {
	account, err := azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{Subscription: subscription})
	if err != nil || subscription != "" || tenant == "" {
		return account, err
	}
	// In Cloud Shell and after `az login --identity`, az refuses to be told any
	// tenant, even its own.
	inTenant, err := azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: tenant})
	return secondChoice{first: inTenant, second: account, after: tenantRefused}, err
}

// What az says when it cannot pick an account in the way that it was asked to.
var (
	unknownSubscription = regexp.MustCompile(`(?i)subscription (of )?'[^']*' (not found|doesn't exist)`)
	tenantRefused       = regexp.MustCompile(`shouldn't be specified for`)
)

// secondChoice asks a second credential after one particular failure of the first.
type secondChoice struct {
	first, second azcore.TokenCredential
	after         *regexp.Regexp
}

// GetToken implements [azcore.TokenCredential].
func (c secondChoice) GetToken(ctx context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.first.GetToken(ctx, opts)
	if err != nil && c.after.MatchString(err.Error()) {
		return c.second.GetToken(ctx, opts)
	}
	return token, err
}

// DefaultSubscription returns the subscription to use when nothing else names
// one: ARM_SUBSCRIPTION_ID, AZURE_SUBSCRIPTION_ID or, unless ARM_USE_CLI is
// false, the Azure CLI's default.
func (c *Client) DefaultSubscription(ctx context.Context) (string, error) {
	if id := c.env.get("ARM_SUBSCRIPTION_ID", "AZURE_SUBSCRIPTION_ID"); id != "" {
		return id, nil
	}
	const hint = "pass --subscription, or set ARM_SUBSCRIPTION_ID"
	cli, err := c.env.toggle("ARM_USE_CLI")
	switch {
	case err != nil:
		return "", err
	case cli == off:
		return "", &nsg.Error{Message: "no subscription is given", Hint: hint}
	}

	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, "az", "account", "show", "--query", "id", "--output", "tsv")
	cmd.WaitDelay = time.Second // az is a script, whose child may outlive it
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", interrupted(ctx, "ask the Azure CLI for its subscription")
	}
	reason := "it printed no subscription id"
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		reason = string(exit.Stderr)
	} else if err != nil {
		reason = err.Error()
	} else if words := strings.Fields(string(out)); len(words) == 1 {
		return words[0], nil
	}
	return "", &nsg.Error{
		Message: "no subscription is given, and the Azure CLI has no default: " + oneLine(reason),
		Hint:    hint + ", or run `az login`",
	}
}
