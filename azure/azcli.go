package azure

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// useCLI signs in through the Azure CLI. Unless all NSGs are known to be in one tenant, each request uses the
// CLI account that has the request's subscription, so that one run can span tenants.
func (s *signIn) useCLI(oneTenant bool) {
	login := "run `az login`"
	if s.tenant != "" {
		login = "run `az login --tenant " + oneLine(s.tenant) + "`"
	}
	var defaultSubscription string
	if !oneTenant {
		login += " as someone who has the subscription"
		defaultSubscription = s.env.get("ARM_SUBSCRIPTION_ID") // as in the azurerm provider
	}
	s.name = "the Azure CLI (no ARM_* or AZURE_* credential is set)"
	s.hint = login + ", or set ARM_TENANT_ID, ARM_CLIENT_ID and ARM_CLIENT_SECRET"
	s.perSubscription = !oneTenant
	s.getToken = func(ctx context.Context, account requestScope) (azcore.AccessToken, error) {
		// ask gets a token from az. The options may name a subscription or a tenant, but az rejects both together.
		ask := func(options azidentity.AzureCLICredentialOptions) (azcore.AccessToken, error) {
			build := func() (azcore.TokenCredential, error) { return azidentity.NewAzureCLICredential(&options) }
			return newCredential(build).getToken(ctx, account)
		}
		if account.subscription != "" && !strings.EqualFold(account.subscription, defaultSubscription) {
			token, err := ask(azidentity.AzureCLICredentialOptions{Subscription: account.subscription})
			// az does not know a subscription created after `az login`. In that case, try the options below.
			if err == nil || !unknownSubscription.MatchString(err.Error()) {
				return token, err
			}
		}
		if defaultSubscription == "" && s.tenant != "" {
			token, err := ask(azidentity.AzureCLICredentialOptions{TenantID: s.tenant})
			// In Cloud Shell and after `az login --identity`, az rejects --tenant, even for its own tenant.
			if err == nil || !strings.Contains(err.Error(), "shouldn't be specified for") {
				return token, err
			}
		}
		return ask(azidentity.AzureCLICredentialOptions{Subscription: defaultSubscription})
	}
}

var unknownSubscription = regexp.MustCompile(`(?i)subscription (of )?'[^']*' (not found|doesn't exist)`)

// DefaultSubscription returns the subscription to use when nothing else names
// one: ARM_SUBSCRIPTION_ID, AZURE_SUBSCRIPTION_ID or, unless ARM_USE_CLI is
// false, the Azure CLI's default.
func (c *Client) DefaultSubscription(ctx context.Context) (string, error) {
	const hint = "pass --subscription, or set ARM_SUBSCRIPTION_ID"
	if id := c.env.get("ARM_SUBSCRIPTION_ID", "AZURE_SUBSCRIPTION_ID"); id != "" {
		return id, nil
	}
	if c.env.has("ARM_USE_CLI") && !c.env.is("ARM_USE_CLI", true) {
		return "", failure(hint, "no subscription is given")
	}

	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, "az", "account", "show", "--query", "id", "--output", "tsv")
	cmd.WaitDelay = time.Second // az is a script, whose child may outlive it
	out, err := cmd.Output()
	words := strings.Fields(string(out))
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	reason := "it printed no subscription id"
	switch {
	case ctx.Err() != nil:
		return "", interrupted(ctx, "ask the Azure CLI for its subscription")
	case hasExited && len(exit.Stderr) > 0:
		reason = string(exit.Stderr)
	case err != nil:
		reason = err.Error()
	case len(words) == 1:
		return words[0], nil
	}
	return "", failure(hint+", or run `az login`",
		"no subscription is given, and the Azure CLI has no default: %s", oneLine(reason))
}
