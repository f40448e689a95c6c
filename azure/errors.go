package azure

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Package nsg reads rules that are not valid UTF-8, so what surrounds them must too.
var lenient = jsontext.AllowInvalidUTF8(true)

// failure returns an error of no kind.
func failure(hint, format string, args ...any) *nsg.Error {
	return &nsg.Error{Message: fmt.Sprintf(format, args...), Hint: hint}
}

// explain says why an exchange has failed. What completes "cannot ...".
func (x *exchange) explain(ctx context.Context, what string) *nsg.Error {
	r := x.request
	r.what = what
	if x.reply == nil {
		return noReply(ctx, r, x.err)
	}
	return refusal(r, x.reply)
}

// noReply explains a request that got no answer.
func noReply(ctx context.Context, r request, err error) *nsg.Error {
	if ctx.Err() != nil {
		return interrupted(ctx, r.what)
	}
	if e, ok := errors.AsType[*nsg.Error](err); ok {
		return e // refused before it left: sign-in, a halt, or a foreign host
	}
	e := failure("", "cannot %s: %s", r.what, oneLine(err.Error()))
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	switch {
	case r.typedHost && isLookup && lookup.IsNotFound:
		e.Hint = "check storage_account_name; an account with a private endpoint needs its network's DNS"
	case isTLSFailure(err):
		e.Hint = tlsHint
		e.Err = err
	case errors.Is(err, context.DeadlineExceeded):
		// The cause is left out so that it is not taken for the caller's deadline.
		e.Message = fmt.Sprintf("cannot %s: no reply within %s", r.what, r.timeout)
		e.Hint = networkHint
		e.Err = nsg.ErrBusy
	default:
		e.Hint = networkHint
		e.Err = nsg.ErrBusy
	}
	return e
}

const (
	networkHint = "check the network and HTTPS_PROXY, then try again"
	proxyHint   = "check that no proxy answers in Azure's place"
	tlsHint     = "check the host name; behind a proxy or in a private cloud, " +
		"set SSL_CERT_FILE to its certificate authority"
)

func isTLSFailure(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) ||
		errors.Is(err, http.ErrSchemeMismatch) ||
		strings.Contains(err.Error(), "remote error: tls:") // an alert has no exported type
}

// interrupted reports that ctx has ended.
func interrupted(ctx context.Context, what string) *nsg.Error {
	cause := context.Cause(ctx)
	return &nsg.Error{Message: fmt.Sprintf("cannot %s: %v", what, cause), Err: errors.Join(ctx.Err(), cause)}
}

// unreadable reports a success whose body makes no sense.
func unreadable(what string, err error) error {
	return &nsg.Error{
		Message: fmt.Sprintf("cannot %s: Azure's reply is not understood: %s", what, oneLine(err.Error())),
		Hint:    proxyHint,
	}
}

// oneLine makes another party's text short, and safe to print.
func oneLine(s string) string {
	const limit = 400
	words := strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	runes := []rune(strings.Join(words, " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
