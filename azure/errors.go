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

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	networkHint = "check the network and HTTPS_PROXY, then try again"
	proxyHint   = "check that no proxy answers in Azure's place"
	tlsHint     = "check the host name; behind a proxy or in a private cloud, " +
		"set SSL_CERT_FILE to its certificate authority"
)

var (
	// errUnreadable marks a successful reply whose body is malformed or unexpected.
	errUnreadable = errors.New("the reply is not understood")
	// errTLS marks a host with which no secure connection could be made.
	errTLS = errors.New("no secure connection")
)

// failure returns an error with a hint. It wraps no sentinel error such as [nsg.ErrBusy].
func failure(hint, format string, args ...any) *nsg.Error {
	return &nsg.Error{Message: fmt.Sprintf(format, args...), Hint: hint}
}

// cannot puts "cannot WHAT: " before the message of a cause.
func cannot(what string, cause nsg.Error) *nsg.Error {
	cause.Message = "cannot " + what + ": " + cause.Message
	return &cause
}

// noReply returns the error for a request that got no HTTP response.
func noReply(r apiRequest, err error) nsg.Error {
	message := oneLine(err.Error())
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	switch {
	case r.typedHost && isLookup && lookup.IsNotFound:
		const hint = "check storage_account_name; an account with a private endpoint needs its network's DNS"
		return nsg.Error{Message: message, Hint: hint}
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.As(err, new(tls.RecordHeaderError)),
		errors.Is(err, http.ErrSchemeMismatch),
		strings.Contains(message, "remote error: tls:"): // a TLS alert has no exported type
		return nsg.Error{Message: message, Hint: tlsHint, Err: errors.Join(errTLS, err)}
	case errors.Is(err, context.DeadlineExceeded):
		message = "no reply within " + r.timeout.String()
	}
	// err is not wrapped, so that the request's timeout is not mistaken for the caller's deadline.
	return nsg.Error{Message: message, Hint: networkHint, Err: nsg.ErrBusy}
}

// interrupted returns the error for a request whose ctx has ended.
func interrupted(ctx context.Context, what string) error {
	cause := context.Cause(ctx)
	return cannot(what, nsg.Error{Message: cause.Error(), Err: errors.Join(ctx.Err(), cause)})
}

// unreadable returns the error for a successful reply with a malformed or unexpected body, or nil if err is nil.
func unreadable(what string, err error) error {
	if err == nil {
		return nil
	}
	message := "Azure's reply is not understood: " + oneLine(describeError(err))
	return cannot(what, nsg.Error{Message: message, Hint: proxyHint, Err: errUnreadable})
}

// oneLine makes untrusted text safe to print: it returns one short line of printable characters.
func oneLine(text string) string {
	const limit = 400
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	runes := []rune(strings.Join(words, " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
