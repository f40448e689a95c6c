package azure

import (
	"cmp"
	"encoding/xml"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A reply is Azure's answer, whatever its status.
type reply struct {
	status int
	header http.Header
	body   []byte
	// token is the access token that was sent with the request.
	token string
}

// apiError is Azure's reason for a refused request or a failed operation.
type apiError struct {
	Code    string     `json:"code,case:ignore"`
	Message string     `json:"message,case:ignore"`
	Details []apiError `json:"details" xml:"-"`
	// Inner holds the details of a Log Analytics error, and Reason the details of a Storage error.
	Inner  *apiError `json:"innererror" xml:"-"`
	Reason string    `json:"-" xml:"AuthenticationErrorDetail"`
}

// cause parses the error in the reply. It never returns nil.
func (r *reply) cause() *apiError {
	var body struct {
		Wrapped apiError `json:"error"`
		Bare    apiError `json:",inline"` // the Activity Log has no "error" wrapper
	}
	isRead := json.Unmarshal(r.body, &body, lenient) == nil || xml.Unmarshal(r.body, &body.Bare) == nil
	switch {
	case body.Wrapped.Code != "":
		return &body.Wrapped
	case isRead && body.Bare.Code != "":
		return &body.Bare
	}
	// The body holds no Azure error. It may be the error page of a gateway or proxy.
	return &apiError{Code: cmp.Or(r.header.Get("x-ms-error-code"), http.StatusText(r.status))}
}

// Error returns the code and the message. It adds the first detail's code, since the outer code is often vague.
func (e *apiError) Error() string {
	text := e.Code
	if len(e.Details) > 0 && e.Details[0].Code != "" && e.Details[0].Code != e.Code {
		text += " (" + e.Details[0].Code + ")"
	}
	if e.Message != "" {
		// Storage appends the request's id and time to the message. Drop them.
		message, _, _ := strings.Cut(e.Message, "\nRequestId:")
		text += ": " + message + " " + e.Reason
	}
	if e.Inner != nil {
		text += " (" + e.Inner.Error() + ")"
	}
	return oneLine(text)
}

// has reports whether e or one of its details has one of the codes.
func (e *apiError) has(codes ...string) bool {
	return e != nil && (slices.ContainsFunc(codes, func(code string) bool { return strings.EqualFold(code, e.Code) }) ||
		slices.ContainsFunc(e.Details, func(detail apiError) bool { return detail.has(codes...) }) ||
		e.Inner.has(codes...))
}

// hasCode reports whether err wraps an [apiError] with any of the given error codes.
func hasCode(err error, codes ...string) bool {
	cause, _ := errors.AsType[*apiError](err)
	return cause.has(codes...)
}

// isTransient reports whether the same request may succeed later.
func (e *apiError) isTransient() bool {
	return e.has("AnotherOperationInProgress", "RetryableError", "RetryableErrorDueToAnotherOperation",
		"Canceled", "CanceledAndSupersededDueToAnotherOperation", "OperationPreempted",
		"ReferencedResourceNotProvisioned", "InternalServerError", "InternalOperationError",
		"ServiceUnavailable", "TooManyRequests")
}

// tokenRefused reports whether the service rejected the access token itself. The usual status for that is 401,
// but Storage and Log Analytics also use 403.
func (r *reply) tokenRefused() bool {
	return r.status == http.StatusUnauthorized ||
		r.status == http.StatusForbidden && r.cause().has("AuthenticationFailed", "InvalidTokenError", "TokenExpired")
}

// tokenExpired reports whether the token was rejected as expired. Each service has its own error code for that,
// but all use the word "expired".
func (r *reply) tokenExpired() bool {
	return r.token != "" && r.tokenRefused() && strings.Contains(strings.ToLower(r.cause().Error()), "expired")
}

var (
	claimsChallenge = regexp.MustCompile(`\bclaims="([A-Za-z0-9+/_=-]+)"`)
	mfaWords        = regexp.MustCompile(`\bMFA\b|(?i)multi-?factor`)
)

// wantsMFA reports whether Azure asks for multi-factor authentication.
func (r *reply) wantsMFA() bool {
	cause := r.cause()
	isChallenge := claimsChallenge.MatchString(r.header.Get("WWW-Authenticate"))
	// Other policies, such as one that forbids a region, use the same codes, so the message must mention MFA.
	return r.status == http.StatusUnauthorized && (isChallenge || cause.has("RequestDisallowedByAzure")) ||
		cause.has("RequestDisallowedByAzure", "RequestDisallowedByPolicy") && mfaWords.MatchString(cause.Message)
}

// retryAfter returns how long Azure asks us to wait, or 0.
func (r *reply) retryAfter() time.Duration {
	value := r.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at).Round(time.Second))
	}
	// Resource Graph gives the time until its quota resets, as in "00:00:05".
	clock, err := time.Parse(time.TimeOnly, r.header.Get("x-ms-user-quota-resets-after"))
	if err != nil || r.header.Get("x-ms-user-quota-remaining") != "0" {
		return 0
	}
	return clock.Sub(clock.Truncate(day))
}
