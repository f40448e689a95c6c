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
	// token is the access token that went with the request.
	token string
}

// apiError is Azure's reason for a refused request or a failed operation.
type apiError struct {
	Code    string     `json:"code,case:ignore"`
	Message string     `json:"message,case:ignore"`
	Details []apiError `json:"details" xml:"-"`
	// Inner is Log Analytics' way of giving a detail, and Reason is Storage's.
	Inner  *apiError `json:"innererror" xml:"-"`
	Reason string    `json:"-" xml:"AuthenticationErrorDetail"`
}

// cause reads why a request was refused.
func (r *reply) cause() *apiError {
	var body struct {
		Wrapped apiError `json:"error"`
		Bare    apiError `json:",inline"` // as the Activity Log writes it
	}
	isRead := json.Unmarshal(r.body, &body, lenient) == nil || xml.Unmarshal(r.body, &body.Bare) == nil
	switch {
	case body.Wrapped.Code != "":
		return &body.Wrapped
	case isRead && body.Bare.Code != "":
		return &body.Bare
	}
	// A gateway or proxy answers with a page of its own.
	return &apiError{Code: cmp.Or(r.header.Get("x-ms-error-code"), http.StatusText(r.status))}
}

// Error gives the code and the message. It adds the code of the first detail, since the outer code is often vague.
func (e *apiError) Error() string {
	text := e.Code
	if len(e.Details) > 0 && e.Details[0].Code != "" && e.Details[0].Code != e.Code {
		text += " (" + e.Details[0].Code + ")"
	}
	if e.Message != "" {
		// Storage goes on with the request's id and time.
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

// hasCode reports whether err is a refusal with one of Azure's error codes.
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

// tokenRefused reports whether the service does not take the access token at
// all. Storage and Log Analytics say so with a 403 too.
func (r *reply) tokenRefused() bool {
	return r.status == http.StatusUnauthorized ||
		r.status == http.StatusForbidden && r.cause().has("AuthenticationFailed", "InvalidTokenError", "TokenExpired")
}

// tokenExpired reports whether a new token may help. Each service has its own
// code for that, but all use the word "expired".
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
	// Other policies, such as one that forbids a region, have the same codes.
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
	// Resource Graph says when a used-up quota returns, as in "00:00:05".
	clock, err := time.Parse(time.TimeOnly, r.header.Get("x-ms-user-quota-resets-after"))
	if err != nil || r.header.Get("x-ms-user-quota-remaining") != "0" {
		return 0
	}
	return clock.Sub(clock.Truncate(day))
}
