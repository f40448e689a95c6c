package azure

import (
	"cmp"
	"encoding/xml"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// apiError is the cause of a refused request or a failed operation.
type apiError struct {
	Code    string     `json:"code,case:ignore"`
	Message string     `json:"message,case:ignore"`
	Details []apiError `json:"details" xml:"-"`
	// Inner is Log Analytics' way of giving a detail, and Reason is Storage's.
	Inner  *apiError `json:"innererror" xml:"-"`
	Reason string    `json:"-" xml:"AuthenticationErrorDetail"`
}

// cause reads why a request was refused.
func (r *reply) cause() apiError {
	var body struct {
		Wrapped apiError `json:"error"`
		Bare    apiError `json:",inline"` // as the Activity Log writes it
	}
	if json.Unmarshal(r.body, &body, lenient) != nil && xml.Unmarshal(r.body, &body.Bare) != nil {
		body.Bare = apiError{}
	}
	switch {
	case body.Wrapped.Code != "":
		return body.Wrapped
	case body.Bare.Code != "":
		return body.Bare
	}
	// A gateway or proxy answers with a page of its own.
	return apiError{Code: cmp.Or(r.header.Get("x-ms-error-code"), http.StatusText(r.status))}
}

// has reports whether e or one of its details bears one of the codes.
func (e apiError) has(codes ...string) bool {
	return slices.ContainsFunc(codes, func(c string) bool { return strings.EqualFold(c, e.Code) }) ||
		slices.ContainsFunc(e.Details, func(d apiError) bool { return d.has(codes...) }) ||
		e.Inner != nil && e.Inner.has(codes...)
}

// passing reports whether the same request may succeed later.
func (e apiError) passing() bool {
	return e.has("AnotherOperationInProgress", "RetryableError", "RetryableErrorDueToAnotherOperation",
		"Canceled", "CanceledAndSupersededDueToAnotherOperation", "OperationPreempted",
		"ReferencedResourceNotProvisioned", "InternalServerError", "InternalOperationError",
		"ServiceUnavailable", "TooManyRequests")
}

// describe returns the code and message, with the first detail if it adds a
// code: the outer one is often only a wrapper.
func (e apiError) describe() string {
	s := e.Code
	if len(e.Details) > 0 && e.Details[0].Code != "" && e.Details[0].Code != e.Code {
		s += " (" + e.Details[0].Code + ")"
	}
	if e.Message != "" {
		// Storage goes on with the request's id and time.
		message, _, _ := strings.Cut(e.Message, "\nRequestId:")
		s += ": " + message + " " + e.Reason
	}
	if e.Inner != nil {
		s += " (" + e.Inner.describe() + ")"
	}
	return oneLine(s)
}

// tokenRefused reports whether the service does not take the access token at
// all. Storage and Log Analytics say so with a 403 too.
func (r *reply) tokenRefused() bool {
	return r.status == http.StatusUnauthorized ||
		r.status == http.StatusForbidden && r.cause().has("AuthenticationFailed", "InvalidTokenError", "TokenExpired")
}

// tokenExpired reports whether a new token may do. Each service has its own
// code for that, but all use the word.
func (r *reply) tokenExpired() bool {
	return r.token != "" && r.tokenRefused() && strings.Contains(strings.ToLower(r.cause().describe()), "expired")
}

// throttled tells a limit on requests from a busy resource, which gets 429 too.
func (r *reply) throttled() bool {
	return r.status == http.StatusTooManyRequests && !r.cause().has("RetryableError")
}

var claimsChallenge = regexp.MustCompile(`\bclaims="([A-Za-z0-9+/_=-]+)"`)

// wantsMFA reports whether Azure asks for a stronger sign-in.
func (r *reply) wantsMFA() bool {
	cause := r.cause()
	// A policy of Microsoft's own, which may forbid a region, has the same code.
	return cause.has("RequestDisallowedByAzure") && (r.status == http.StatusUnauthorized || mentionsMFA(cause)) ||
		cause.has("RequestDisallowedByPolicy") && mentionsMFA(cause) ||
		r.status == http.StatusUnauthorized && claimsChallenge.MatchString(r.header.Get("WWW-Authenticate"))
}

func mentionsMFA(cause apiError) bool { return mfaWords.MatchString(cause.Message) }

var mfaWords = regexp.MustCompile(`\bMFA\b|(?i)multi-?factor`)

// mfaHint says how to sign in with a second factor. A plain `az login` would
// bring back the cached token.
func (r *reply) mfaHint() string {
	login := []string{"az", "login"}
	if tenant := claimsOf(r.token).Tenant; tenant != "" {
		login = append(login, "--tenant", oneLine(tenant))
	}
	if m := claimsChallenge.FindStringSubmatch(r.header.Get("WWW-Authenticate")); m != nil {
		login = append(login, "--claims-challenge", m[1])
	}
	return "a person's writes need multi-factor authentication (MFA): run `az logout`, then `" +
		shellescape.QuoteCommand(login) + "` and give the second factor, or sign in as a service principal"
}

// refusal explains a reply that is not a success.
func refusal(r request, rep *reply) *nsg.Error {
	cause := rep.cause()
	e := failure("", "cannot %s: Azure answered %d %s", r.what, rep.status, cause.describe())
	switch status := rep.status; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500,
		status == http.StatusConflict && cause.passing():
		e.Err = nsg.ErrBusy
		e.RetryAfter = rep.retryAfter()
		e.Hint = "try again later"
		if e.RetryAfter > longestWait {
			e.Hint = "Azure asks for a pause of " + e.RetryAfter.String()
		}
	case status == http.StatusPreconditionFailed:
		e.Err = nsg.ErrChanged
		e.Hint = "someone else wrote to the NSG; run the command again"
	case status == http.StatusNotFound:
		e.Err = nsg.ErrNotFound
		e.Hint = cmp.Or(refusalHint(r, rep, cause), notFoundHint)
	case rep.wantsMFA():
		e.Hint = rep.mfaHint()
	case rep.tokenRefused():
		e.Hint = "check that ARM_TENANT_ID is the subscription's tenant and ARM_ENVIRONMENT its cloud, or sign in again"
	case status/100 == 3:
		e.Hint = "redirects are not followed; check ARM_METADATA_HOSTNAME and any proxy"
	default:
		e.Hint = refusalHint(r, rep, cause)
		if status == http.StatusForbidden {
			e.Hint = cmp.Or(e.Hint, rep.grant(r.permission))
			e.Err = errForbidden
		}
	}
	e.Hint = cmp.Or(r.hints[cause.Code], e.Hint)
	switch {
	case cause.has("ResourceGroupNotFound"):
		e.Err = errors.Join(e.Err, nsg.ErrNoResourceGroup)
	case cause.has("NoValidSubscriptionsInQueryRequest"):
		e.Err = errForbidden
	case cause.has("ContainerNotFound"):
		e.Err = errNoContainer
	case cause.has("ResponsePayloadTooLarge"):
		e.Err = errPageTooLarge
		e.Hint = "leave out --graph"
	}
	return e
}

// Causes that this package tells apart. To a caller they are of no kind.
var (
	errForbidden    = errors.New("forbidden")
	errNoContainer  = errors.New("no such container")
	errPageTooLarge = errors.New("page too large")
)
