package armsim

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Options configures a [Server]. The zero value gives instant operations and, where Azure's behaviour is not
// known, the most likely behaviour.
type Options struct {
	// OperationTime is how long an NSG stays Updating after a write.
	OperationTime time.Duration
	// RetryAfter is sent with accepted writes and unfinished polls, rounded up
	// to whole seconds. Zero sends no header.
	RetryAfter time.Duration
	// PageSize is the most items in one page of a list or of Resource Graph.
	// Zero means 1,000.
	PageSize int

	// IgnoreIfMatchOnRules makes a rule PUT or DELETE ignore If-Match and
	// If-None-Match.
	IgnoreIfMatchOnRules bool
	// IgnoreIfMatchOnGet makes reads ignore If-Match. Otherwise a GET with a stale etag fails with 412, and so does
	// a poll of an operation with any If-Match header.
	IgnoreIfMatchOnGet bool
	// IgnoreIfMatchOnDeleted lets a PUT with If-Match recreate an NSG that is
	// gone. Otherwise it fails with 412.
	IgnoreIfMatchOnDeleted bool

	// MissingRuleStatus is the HTTP status for a DELETE of a rule that does not exist: 200, 204 or 404. Zero means 204.
	MissingRuleStatus int
	// DeleteHasNoEffect makes every rule DELETE succeed and leave the rule.
	DeleteHasNoEffect bool
	// HideDeleting drops a rule from reads as soon as its DELETE is accepted.
	// Otherwise it shows as Deleting until the operation ends.
	HideDeleting bool

	// BusyStatus is the HTTP status for a write to an NSG that is Updating: 429 with RetryableError, or 409 with
	// AnotherOperationInProgress. Zero means that the write is accepted.
	BusyStatus int
	// Supersede makes an accepted write cancel the NSG's running operations.
	Supersede bool
	// CanceledTakesEffect keeps the change of an operation that ends Canceled.
	CanceledTakesEffect bool

	// DenyPolling answers every poll with 403. The write still completes.
	DenyPolling bool
	// KeepOmitted makes an NSG PUT keep the securityRules, tags and
	// flushConnection that its body leaves out. Otherwise it clears them.
	KeepOmitted bool
}

// Request is a request that the server received.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         []byte
	// Status is the HTTP status of the reply, even if the reply was lost. It is zero until the request is served.
	Status int
}

// IsWrite reports whether r asks ARM to change something, whether or not it succeeded. Signing in and querying
// Resource Graph use POST, but are not writes.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && r.Method != http.MethodHead &&
		strings.HasPrefix(strings.ToLower(r.Path), "/subscriptions/")
}

// action returns "write" or "delete", the last part of the operation's name in roles and in the Activity Log.
func (r Request) action() string {
	if r.Method == http.MethodDelete {
		return "delete"
	}
	return "write"
}

// Fault is a failure to inject into one request. The zero value injects none.
type Fault struct {
	// Status, unless zero, makes the server return an ARM error with these fields instead of serving the request.
	Status        int
	Code, Message string
	RetryAfter    time.Duration

	// LoseReply serves the request and then breaks the connection.
	LoseReply bool
	// Cancel accepts a write, and ends its operation with the status Canceled. See [Options.CanceledTakesEffect].
	Cancel bool
	// NoEffect accepts a write, reports Succeeded and changes nothing.
	NoEffect bool
}
