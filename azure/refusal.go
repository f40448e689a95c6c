package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// errForbidden marks a request that the caller's roles do not allow.
var errForbidden = errors.New("forbidden")

// refusal converts an unsuccessful reply to an error with a kind and a hint.
func (r *reply) refusal(refused apiRequest) nsg.Error {
	cause := r.cause()
	e := nsg.Error{Message: fmt.Sprintf("Azure answered %d %v", r.status, cause), Hint: r.hintFor(refused)}
	switch status := r.status; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500,
		status == http.StatusConflict && cause.isTransient():
		e.Err = nsg.ErrBusy
		e.RetryAfter = r.retryAfter()
		e.Hint = "try again later"
		if e.RetryAfter > longestWait {
			e.Hint = "Azure asks for a pause of " + e.RetryAfter.String()
		}
	case status == http.StatusPreconditionFailed:
		e.Err = nsg.ErrChanged
		e.Hint = "someone else wrote to the NSG; run the command again"
	case cause.has("ResourceGroupNotFound"):
		e.Err = errors.Join(nsg.ErrNotFound, nsg.ErrNoResourceGroup)
	case status == http.StatusNotFound && !cause.has("ContainerNotFound"):
		e.Err = nsg.ErrNotFound
		e.Hint = cmp.Or(e.Hint,
			"check the name and the subscription; `az resource list -g RESOURCE_GROUP -o table` shows what is there")
	case r.wantsMFA():
		e.Hint = r.mfaHint()
	case r.tokenRefused():
		e.Hint = "check that ARM_TENANT_ID is the subscription's tenant and ARM_ENVIRONMENT its cloud, or sign in again"
	case status/100 == 3:
		e.Hint = "redirects are not followed; check ARM_METADATA_HOSTNAME and any proxy"
	case status == http.StatusForbidden:
		e.Err = errForbidden
		if e.Hint == "" && refused.permission != "" {
			e.Hint = "give " + r.principal() + " a role with " + refused.permission
		}
	}
	e.Err = errors.Join(e.Err, cause)
	e.Hint = cmp.Or(refused.hints[cause.Code], e.Hint)
	return e
}

// hints tell the user what to do about each of Azure's error codes. The first match is used.
var hints = []struct{ code, hint string }{
	{"ScopeLocked", "remove the management lock on {locked scope}; `az lock list` shows it"},
	{"LinkedAuthorizationFailed", "give {principal} a role with " +
		"Microsoft.Network/applicationSecurityGroups/joinNetworkSecurityRule/action and joinIpConfiguration/action " +
		"on the application security groups that the rules name"},
	{"AuthorizationFailed", "give {principal} a role with {permission}"},
	{"SubscriptionNotFound", "check the subscription id and the tenant; `az account list -o table` shows yours"},
	{"InvalidSubscriptionId", "give the subscription's id, not its name; `az account list -o table` shows both"},
	{"MissingSubscriptionRegistration", "check the subscription: it has never used this resource provider"},
	{"ResourceGroupNotFound",
		"check the resource group and the subscription; `az group list -o table` shows what is there"},
	{"ResponsePayloadTooLarge", "leave out --graph"},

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
	{"AuthorizationPermissionMismatch", "give {principal} the role Storage Blob Data Reader on the storage account; " +
		"Reader, Contributor and Owner do not include it"},
	{"AuthorizationFailure", "the storage account's firewall keeps this machine out; run from a network that it " +
		"admits, add this machine's address with `az storage account network-rule add`, or use --usage-from analytics"},
	{"BlobArchived", "a lifecycle rule has archived these logs; ask for fewer --days, or rehydrate the blobs"},
	{"BlobNotFound", "the log's retention may just have removed the blob; run again, or ask for fewer --days"},

	// Log Analytics
	{"InsufficientAccessError",
		"give {principal} the role Log Analytics Data Reader on the workspace, or " + storageHint},
	{"SemanticError", "Traffic Analytics may not have written to this workspace yet; " + storageHint},
	{"WorkspaceNotFoundError", "the flow log names a workspace that is gone; " + storageHint},
}

var lockedScope = regexp.MustCompile(`locked: '([^']+)'`)

// hintFor returns the hint for the reply's error code, or "".
func (r *reply) hintFor(refused apiRequest) string {
	cause := r.cause()
	scope := "the NSG, its resource group or its subscription"
	if match := lockedScope.FindStringSubmatch(cause.Message); match != nil {
		scope = oneLine(match[1])
	}
	blanks := strings.NewReplacer(
		"{principal}", r.principal(), "{permission}", refused.permission, "{locked scope}", scope)
	for _, h := range hints {
		if cause.has(h.code) {
			return blanks.Replace(h.hint)
		}
	}
	return ""
}

func (r *reply) principal() string {
	return cmp.Or(claimsOf(r.token).principal(), "the signed-in principal")
}

// mfaHint says how to sign in with a second factor. A plain `az login` would bring back the cached token.
func (r *reply) mfaHint() string {
	login := []string{"az", "login"}
	if tenant := claimsOf(r.token).text("tid"); tenant != "" {
		login = append(login, "--tenant", oneLine(tenant))
	}
	if match := claimsChallenge.FindStringSubmatch(r.header.Get("WWW-Authenticate")); match != nil {
		login = append(login, "--claims-challenge", match[1])
	}
	return "a person's writes need multi-factor authentication (MFA): run `az logout`, then `" +
		shellescape.QuoteCommand(login) + "` and give the second factor, or sign in as a service principal"
}
