package azure

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// logEvent is an event of the Activity Log. It decodes two formats: that of ARM and the Azure CLI, and that of
// an export to a storage account.
type logEvent struct {
	Operation   logWord        `json:"operationName"`
	Category    logWord        `json:"category"`
	ResourceID  string         `json:"resourceId"`
	Correlation string         `json:"correlationId"`
	Caller      string         `json:"caller"`
	Properties  jsontext.Value `json:"properties"`

	// These four fields are set in ARM's format.
	Timestamp time.Time      `json:"eventTimestamp"`
	Status    logWord        `json:"status"`
	SubStatus logWord        `json:"subStatus"`
	Claims    jsontext.Value `json:"claims"`

	// These are the same four fields in the format of an export to a storage account.
	Time      time.Time      `json:"time"`
	Result    string         `json:"resultType"`
	Signature string         `json:"resultSignature"` // as in "Accepted.Created"
	Identity  jsontext.Value `json:"identity"`
}

// logWord is a keyword such as "succeeded", in lower case. In JSON it is a string or, from ARM, an object with
// "value" and "localizedValue".
type logWord string

func (w *logWord) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var word struct {
		Value string `json:"value"`
	}
	var into any = &word.Value
	if dec.PeekKind() == '{' {
		into = &word
	}
	err := json.UnmarshalDecode(dec, into)
	*w = logWord(strings.ToLower(word.Value))
	return err
}

// at returns the time of the event, which is zero if it has none.
func (e *logEvent) at() time.Time { return cmp.Or(e.Timestamp, e.Time) }

var writeStages = map[string]nsg.WriteStage{
	"started": nsg.WriteStarted, "start": nsg.WriteStarted,
	"accepted": nsg.WriteAccepted, "accept": nsg.WriteAccepted,
	"succeeded": nsg.WriteSucceeded, "success": nsg.WriteSucceeded,
	"failed": nsg.WriteFailed, "failure": nsg.WriteFailed,
	"canceled": nsg.WriteFailed, "cancel": nsg.WriteFailed,
}

// report calls visit if e is about a write or a deletion of an NSG or a rule. It skips Azure Policy's events
// about a write, which name the same caller but are not writes.
func (e *logEvent) report(visit func(nsg.WriteEvent)) error {
	action, ofGroups := strings.CutPrefix(string(e.Operation), "microsoft.network/networksecuritygroups/")
	action, ofRule := strings.CutPrefix(action, "securityrules/")
	if !ofGroups || action != "write" && action != "delete" || e.Category == "policy" {
		return nil
	}
	status := strings.ToLower(cmp.Or(string(e.Status), e.Result))
	if status == "" {
		return errors.New("a write has no status")
	}
	stage, known := writeStages[status]
	if !known {
		return nil // such as "In Progress", which adds nothing
	}

	w := nsg.WriteEvent{At: e.at(), Deletes: action == "delete", Stage: stage}
	var err error
	if ofRule {
		w.Group, w.Rule, err = nsg.ParseRuleID(e.ResourceID)
	} else {
		w.Group, err = nsg.ParseID(e.ResourceID)
	}
	if err != nil {
		return errors.New("a write has no resourceId that names its NSG or rule")
	}
	w.Correlation = strings.ToLower(e.Correlation)
	w.By, w.ByKind, w.ByResource = e.caller()
	w.WasAbsent, w.Body = e.outcome(w.Rule)
	visit(w)
	return nil
}

// outcome reports whether the resource was absent before the request, and returns the rules that the request
// wrote. The name is the rule's, or "" for a write of the whole NSG.
func (e *logEvent) outcome(name string) (wasAbsent bool, body []nsg.Rule) {
	var properties struct {
		StatusCode string         `json:"statusCode"`
		Request    jsontext.Value `json:"requestbody,case:ignore"`
		Response   jsontext.Value `json:"responseBody,case:ignore"`
	}
	decodeDetail(e.Properties, &properties)
	_, signature, _ := strings.Cut(e.Signature, ".")
	for _, code := range []string{string(e.SubStatus), signature, properties.StatusCode} {
		wasAbsent = wasAbsent || strings.EqualFold(code, "Created") || strings.EqualFold(code, "NoContent")
	}
	body = bodyRules(properties.Response, name)
	if body == nil {
		body = bodyRules(properties.Request, name)
	}
	return wasAbsent, body
}

// bodyRules parses the rules in a logged request or response body. The body is one rule if name is set, and an
// NSG otherwise. It returns nil unless every rule parses.
func bodyRules(body jsontext.Value, name string) []nsg.Rule {
	var resource struct {
		Name       string         `json:"name"`
		Properties jsontext.Value `json:"properties"`
	}
	var properties struct {
		Rules []jsontext.Value `json:"securityRules"`
	}
	switch {
	case !decodeDetail(body, &resource):
		return nil
	case name != "":
		resource.Name = name         // a request may have the rule's name only in its URL
		text, _ := marshal(resource) // ParseRule refuses an empty text
		properties.Rules = []jsontext.Value{text}
	case !decodeDetail(resource.Properties, &properties) || properties.Rules == nil:
		return nil
	}
	rules := make([]nsg.Rule, len(properties.Rules))
	for i, text := range properties.Rules {
		var err error
		if rules[i], err = nsg.ParseRule(text); err != nil {
			return nil
		}
	}
	return rules
}

// decodeDetail decodes a part of an event, which may be JSON inside a string, and reports whether it succeeded.
// Azure may omit or truncate these parts, so a failure is not an error.
func decodeDetail(detail jsontext.Value, into any) (ok bool) {
	if detail.Kind() == '"' {
		detail, _ = jsontext.AppendUnquote(nil, detail) // invalid UTF-8 is replaced
	}
	return len(detail) > 0 && json.Unmarshal(detail, into, lenient) == nil
}

// callerClaims are the claims of a caller's token that say who it is.
type callerClaims struct {
	Type     string `json:"idtyp"`
	Resource string `json:"xms_mirid"`
	ObjectID string `json:"http://schemas.microsoft.com/identity/claims/objectidentifier"`
	UPN      string `json:"http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn"`
	Email    string `json:"http://schemas.xmlsoap.org/ws/2005/05/identity/claims/emailaddress"`
	Name     string `json:"http://schemas.xmlsoap.org/ws/2005/05/identity/claims/name"`
}

var callerGUID = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// caller returns who made the request. For a managed identity, it also returns the id of its Azure resource.
func (e *logEvent) caller() (name string, kind nsg.CallerKind, resource string) {
	var identity struct {
		Claims callerClaims `json:"claims"`
	}
	if !decodeDetail(e.Claims, &identity.Claims) {
		decodeDetail(e.Identity, &identity)
	}
	claims := identity.Claims
	// An export to storage has no caller field, so derive the name that ARM would show from the token's claims.
	signInName := cmp.Or(claims.UPN, claims.Email, claims.Name)
	name = cmp.Or(e.Caller, signInName, claims.ObjectID)
	switch {
	case claims.Resource != "":
		kind = nsg.CallerManagedIdentity
	case claims.Type == "app":
		kind = nsg.CallerApplication
	case claims.Type == "user", signInName != "", strings.Contains(name, "@"):
		kind = nsg.CallerPerson
	case callerGUID.MatchString(name):
		kind = nsg.CallerApplication
	default:
		kind = nsg.CallerUnknown
	}
	return name, kind, claims.Resource
}
