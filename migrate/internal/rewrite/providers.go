package rewrite

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

const defaultProvider = "azurerm"

// providerConfig is a configuration of the azurerm provider.
type providerConfig struct {
	// reference is the value of a resource's provider argument. It is empty for the default configuration.
	reference string
	// subscription is empty unless subscription_id is the same in every run.
	subscription string
}

// providerConfigs returns a module's azurerm provider configurations. An override follows the block it overrides.
func providerConfigs(m *tfconfig.Module) (configs []providerConfig) {
	for _, b := range m.Blocks("provider", defaultProvider) {
		var config providerConfig
		config.subscription, _ = m.String(b.Attr("subscription_id"))
		if alias, ok := m.String(b.Attr("alias")); ok {
			config.reference = defaultProvider + "." + alias
		}
		configs = append(configs, config)
	}
	return configs
}

// fixedSubscription returns the subscription that one of a module's providers has in every run, or "".
func fixedSubscription(m *tfconfig.Module, provider string) (subscription string) {
	for _, config := range providerConfigs(m) {
		if config.reference == provider || config.reference == "" && provider == defaultProvider {
			subscription = config.subscription
		}
	}
	return subscription
}

// provider returns the root module's reference to the NSG's provider configuration, such as azurerm.hub, or ""
// for the default configuration. It returns false if a called module configures the provider itself.
func (p path) provider() (provider string, ok bool) {
	provider = defaultProvider
	for i, l := range slices.Backward(p) {
		chosen := passedProvider(l.block, provider)
		if i == len(p)-1 {
			chosen = l.block.Expr("provider")
		}
		if i == 0 && chosen != nil {
			provider = p[:1].lift(chosen)
			return provider, provider != ""
		}
		if chosen != nil {
			provider = referenceText(chosen)
		}
		if i > 0 && len(providerConfigs(l.module)) > 0 {
			return "", false
		}
	}
	return "", provider == defaultProvider
}

// passedProvider returns the entry for a provider in a module block's providers argument, or nil.
func passedProvider(call *tfconfig.Block, provider string) hcl.Expression {
	if passed := call.Expr("providers"); passed != nil {
		pairs, _ := hcl.ExprMap(passed)
		for _, pair := range pairs {
			if referenceText(pair.Key) == provider {
				return pair.Value
			}
		}
	}
	return nil
}

// referenceText returns a reference such as azurerm.hub as text, or "" if e is nil or not a reference.
func referenceText(e hcl.Expression) string {
	if e == nil {
		return ""
	}
	ref, _ := hcl.AbsTraversalForExpr(e)
	return strings.Join(tfconfig.Steps(ref), ".")
}
