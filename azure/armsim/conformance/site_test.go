package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	// atOnce stays well below ARM's budget of writes.
	atOnce = 6
	// tidyTime is set aside for removing what the suite made.
	tidyTime = 4 * time.Minute
)

// site is the resource group that a run works in.
type site struct {
	client *azure.Client
	wire   *wire

	subscription, resourceGroup, location string
	// prefix starts the name of each group that the run makes.
	prefix string
}

// connect signs in, and refuses a resource group that is missing or holds anything.
func connect(ctx context.Context, opts azure.Options, resourceGroup string) (_ *site, err error) {
	s := &site{wire: &wire{transport: opts.Transport}, resourceGroup: resourceGroup}
	s.prefix = "nsgtidy-" + strings.ToLower(rand.Text()[:10]) + "-"
	opts.Transport = s.wire
	if s.client, err = azure.NewClient(ctx, opts); err != nil {
		return nil, err
	}
	if s.subscription, err = s.client.DefaultSubscription(ctx); err != nil {
		return nil, err
	}
	if err := s.signIn(ctx); err != nil {
		return nil, err
	}
	p := &probe{site: s, ctx: ctx}
	scope := "/subscriptions/" + s.subscription + "/resourceGroups/" + url.PathEscape(resourceGroup)
	s.location = p.need(p.send(http.MethodGet, scope+"?api-version=2021-04-01", "")).Location
	contents := p.need(p.send(http.MethodGet, scope+"/resources?api-version=2021-04-01", ""))
	switch {
	case p.err != nil:
		return nil, p.err
	case contents.Value == nil, len(contents.Value) > 0, contents.NextLink != "":
		return nil, &nsg.Error{
			Message: "the resource group " + resourceGroup + " is not empty",
			Hint:    "make one for this test alone: az group create -n NAME -l LOCATION",
		}
	}
	return s, nil
}

// signIn has the client make a request, so that the wire holds a fresh token.
func (s *site) signIn(ctx context.Context) error {
	_, err := s.client.Groups(ctx, s.subscription, s.resourceGroup)
	return err
}

// run asks every question, each on a group of its own. Whatever happens, it
// removes those groups.
func (s *site) run(ctx context.Context) (answers map[string]string, err error) {
	probes := make([]*probe, len(questions))
	for i := range probes {
		id := nsg.ID{Subscription: s.subscription, ResourceGroup: s.resourceGroup, Name: fmt.Sprint(s.prefix, i)}
		probes[i] = &probe{site: s, ctx: ctx, id: id}
	}
	defer func() { err = errors.Join(err, s.tidy(ctx, probes)) }()

	texts := make([]string, len(questions))
	parallel.For(len(questions), atOnce, func(i int) {
		probes[i].create()
		texts[i] = questions[i].ask(probes[i])
	})
	answers = map[string]string{}
	for i, q := range questions {
		switch {
		case probes[i].err == nil:
			answers[q.text] = texts[i]
		case err == nil: // the later errors mostly repeat the first
			err = fmt.Errorf("%s: %w", q.text, probes[i].err)
		}
	}
	return answers, err
}

// tidy removes the groups of the probes, even once ctx has ended.
func (s *site) tidy(ctx context.Context, probes []*probe) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime-10*time.Second)
	defer cancel()
	_ = s.signIn(ctx) // if that fails, the last token may still do
	errs := make([]error, len(probes))
	parallel.For(len(probes), atOnce, func(i int) {
		if probes[i].created {
			errs[i] = s.remove(ctx, probes[i].id)
		}
	})
	return errors.Join(errs...)
}

// remove deletes a group until it is seen to be gone. A write to it may still be running.
func (s *site) remove(ctx context.Context, id nsg.ID) error {
	for range 5 {
		p := &probe{site: s, ctx: ctx, id: id}
		p.write(http.MethodDelete, p.group(), "")
		if p.send(http.MethodGet, p.group(), "").status == http.StatusNotFound {
			return nil
		}
		p.pause(5 * time.Second)
	}
	return fmt.Errorf("cannot remove an NSG; run: az network nsg delete -g %s -n %s", id.ResourceGroup, id.Name)
}

// wire carries the client's requests. It notes where ARM is and the client's
// token for it, so that the suite's own requests need no second way to sign in.
type wire struct {
	transport http.RoundTripper

	mu            sync.Mutex
	arm           url.URL
	authorization string
}

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasPrefix(r.URL.Path, "/subscriptions/") {
		w.mu.Lock()
		w.arm, w.authorization = url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host}, r.Header.Get("Authorization")
		w.mu.Unlock()
	}
	return w.transport.RoundTrip(r)
}

// send sends a request to ARM, and to no other host. Its URL may be a path.
func (w *wire) send(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	arm, authorization := w.arm, w.authorization
	w.mu.Unlock()
	if r.URL = arm.ResolveReference(r.URL); r.URL.Scheme != arm.Scheme || r.URL.Hostname() != arm.Hostname() {
		return nil, errors.New("a reply points away from ARM")
	}
	r.Header.Set("Authorization", authorization)
	return w.transport.RoundTrip(r)
}

func withHint(err error) string { return strings.TrimSpace(err.Error() + "\n" + nsg.Hint(err)) }
