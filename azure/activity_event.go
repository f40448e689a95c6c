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

// logEvent is an event of the Activity Log. ARM and the Azure CLI give it one
// shape, and an export to storage another.
type logEvent struct {
	Operation   logWord        `json:"operationName"`
	Category    logWord        `json:"category"`
	ResourceID  string         `json:"resourceId"`
	Correlation string         `json:"correlationId"`
	Caller      string         `json:"caller"`
	Properties  jsontext.Value `json:"properties"`

	// These come from ARM.
	Timestamp time.Time      `json:"eventTimestamp"`
	Status    logWord        `json:"status"`
	SubStatus logWord        `json:"subStatus"`
	Claims    jsontext.Value `json:"claims"`

	// These are their counterparts in storage.
	Time      time.Time      `json:"time"`
	Result    string         `json:"resultType"`
	Signature string         `json:"resultSignature"` // as in "Accepted.Created"
	Identity  jsontext.Value `json:"identity"`
}

// logWord is a fixed word, in lower case. ARM sends it with a translation.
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

// report calls visit if e is about a write or a deletion of an NSG or a rule.
// A policy's verdict on one is not, though it bears the writer's name.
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

// outcome reads the fields of [nsg.WriteEvent] that tell what a request for
// the named rule, or for the NSG, found and wrote.
func (e *logEvent) outcome(rule string) (wasAbsent bool, body []nsg.Rule) {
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
	body = bodyRules(properties.Response, rule)
	if body == nil {
		body = bodyRules(properties.Request, rule)
	}
	return wasAbsent, body
}

// bodyRules returns the named rule, or else all rules, of a logged body. It
// returns nil unless it could read them all.
func bodyRules(body jsontext.Value, rule string) []nsg.Rule {
	var texts []jsontext.Value
	if rule != "" {
		texts = ruleInBody(body, rule)
	} else {
		var group struct {
			Properties struct {
				Rules []jsontext.Value `json:"securityRules"`
			} `json:"properties"`
		}
		if decodeDetail(body, &group) {
			texts = group.Properties.Rules
		}
	}
	if texts == nil {
		return nil
	}
	rules := make([]nsg.Rule, len(texts))
	for i, text := range texts {
		var err error
		if rules[i], err = nsg.ParseRule(text); err != nil {
			return nil
		}
	}
	return rules
}

// ruleInBody returns the body of a rule's write with the rule's name, which a
// request may leave to its URL. It returns nil if there is no such body.
func ruleInBody(body jsontext.Value, name string) []jsontext.Value {
	var rule struct {
		Name       string         `json:"name"`
		Properties jsontext.Value `json:"properties"`
	}
	if !decodeDetail(body, &rule) {
		return nil
	}
	rule.Name = name
	text, err := json.Marshal(rule, lenient)
	if err != nil {
		return nil
	}
	return []jsontext.Value{text}
}

// decodeDetail decodes a part of an event, which may be JSON inside a string.
// Azure leaves out or cuts off such parts at will, so failing is no error.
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

// caller returns who made the request, and a managed identity's resource.
func (e *logEvent) caller() (name string, kind nsg.CallerKind, resource string) {
	var identity struct {
		Claims callerClaims `json:"claims"`
	}
	if !decodeDetail(e.Claims, &identity.Claims) {
		decodeDetail(e.Identity, &identity)
	}
	claims := identity.Claims
	// An export to storage has no caller, so it is given the one that ARM shows.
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
