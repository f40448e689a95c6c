package azure

import (
	"cmp"
	"fmt"
	"regexp"
)

const notFoundHint = "check the name and the subscription; " +
	"`az resource list -g RESOURCE_GROUP -o table` shows what is there"

// hints are the next steps that depend only on Azure's code.
var hints = []struct{ code, hint string }{
	{"SubscriptionNotFound", "check the subscription id and the tenant; `az account list -o table` shows yours"},
	{"InvalidSubscriptionId", "give the subscription's id, not its name; `az account list -o table` shows both"},
	{"MissingSubscriptionRegistration", "check the subscription: it has never used this resource provider"},
	{"ResourceGroupNotFound",
		"check the resource group and the subscription; `az group list -o table` shows what is there"},

	// Writes
	{"DenyAssignmentAuthorizationFailed", "a deny assignment overrides every role; " +
		"change the NSG through its owner, such as AKS, Databricks or a deployment stack"},
	{"RequestDisallowedByPolicy", "ask the owner of the Azure Policy assignment for an exemption"},
	{"ConflictWithNetworkIntentPolicy",
		"a service on the subnet needs this rule through its network intent policy; keep the rule with --keep"},
	{"NetworkSecurityGroupNotCompliantForAzureBastionSubnet",
		"Azure Bastion on the subnet needs this rule; keep it with --keep"},
	{"ApplicationGatewaySubnetInboundTrafficBlockedByNetworkSecurityGroup",
		"the Application Gateway on the subnet needs this rule; keep it with --keep"},
	{"SecurityRuleConflict", "another rule has that priority and direction; move or delete it first"},

	// Storage
	{"AuthorizationFailure", "the storage account's firewall keeps this machine out; run from a network that it " +
		"admits, add this machine's address with `az storage account network-rule add`, or use --usage-from analytics"},
	{"BlobArchived", "a lifecycle rule has archived these logs; ask for fewer --days, or rehydrate the blobs"},
	{"BlobNotFound", "the log's retention may just have removed the blob; run again, or ask for fewer --days"},

	// Log Analytics
	{"SemanticError", "Traffic Analytics may not have written to this workspace yet; " + storageHint},
	{"WorkspaceNotFoundError", "the flow log names a workspace that is gone; " + storageHint},
}

var lockedScopes = regexp.MustCompile(`locked: '([^']+)'`)

// refusalHint returns the next step after a final refusal, or "".
func refusalHint(r request, rep *reply, cause apiError) string {
	switch {
	case cause.has("ScopeLocked"):
		scope := "the NSG, its resource group or its subscription"
		if m := lockedScopes.FindStringSubmatch(cause.Message); m != nil {
			scope = oneLine(m[1])
		}
		return "remove the management lock on " + scope + "; `az lock list` shows it"
	case cause.has("LinkedAuthorizationFailed"):
		return rep.grant("Microsoft.Network/applicationSecurityGroups/joinNetworkSecurityRule/action") +
			" and joinIpConfiguration/action on the application security groups that the rules name"
	case cause.has("AuthorizationFailed"):
		return rep.grant(r.permission)
	case cause.has("AuthorizationPermissionMismatch"):
		return "give " + rep.principal() + " the role Storage Blob Data Reader on the storage account; " +
			"Reader, Contributor and Owner do not include it"
	case cause.has("InsufficientAccessError"):
		return "give " + rep.principal() + " the role Log Analytics Data Reader on the workspace, or " + storageHint
	}
	for _, h := range hints {
		if cause.has(h.code) {
			return h.hint
		}
	}
	return ""
}

// grant returns the hint to grant a permission, or "" if the permission is not known.
func (r *reply) grant(permission string) string {
	if permission == "" {
		return ""
	}
	return fmt.Sprintf("give %s a role with %s", r.principal(), permission)
}

func (r *reply) principal() string {
	return cmp.Or(claimsOf(r.token).principal(), "the signed-in principal")
}
