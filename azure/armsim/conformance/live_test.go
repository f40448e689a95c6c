package conformance

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"text/tabwriter"
	"time"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

const liveVariable = "NSGTIDY_LIVE_RESOURCE_GROUP"

// TestLive signs in as nsgtidy does, and writes to the resource group that
// $NSGTIDY_LIVE_RESOURCE_GROUP names. A difference from the simulator is a
// result. It fails if it cannot ask, or if a cleanup or its undo goes wrong.
func TestLive(t *testing.T) {
	resourceGroup := os.Getenv(liveVariable)
	if resourceGroup == "" {
		t.Skip("$" + liveVariable + " is not set")
	}
	// Neither Ctrl-C nor go test's timeout may end the process before it has tidied up.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if deadline, ok := t.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-tidyTime))
		defer cancel()
	}
	expected := simulatedAnswers(t, likelyAzure)

	site, err := connect(ctx, azure.Options{Transport: http.DefaultTransport}, resourceGroup)
	if err != nil {
		t.Fatal(withHint(err))
	}
	fmt.Printf("Making NSGs named %s* in %s.\n", site.prefix, resourceGroup)
	answers, err := site.run(ctx)
	fmt.Print(table(answers, expected))
	if err != nil {
		t.Fatal(withHint(err))
	}
}

// likelyAzure is the simulator with its usual answers, and operations that take a while.
var likelyAzure = armsim.Options{OperationTime: 2 * time.Second, RetryAfter: time.Second}

const (
	simulatedSubscription = "00000000-0000-0000-0000-000000000001"
	simulatedScope        = "/subscriptions/" + simulatedSubscription + "/resourceGroups/trial-rg"
)

// newSimulator returns a simulator with one empty resource group.
func newSimulator(t *testing.T, opts armsim.Options) *armsim.Server {
	sim := armsim.New(opts)
	if err := sim.Put([]byte(`{"id":"` + simulatedScope + `","location":"westeurope"}`)); err != nil {
		t.Fatal(err)
	}
	return sim
}

// simulate runs the suite on a simulator, which no request leaves.
func simulate(ctx context.Context, sim *armsim.Server, resourceGroup string) (map[string]string, error) {
	site, err := connect(ctx, azure.Options{
		Getenv:    func(name string) string { return map[string]string{"ARM_SUBSCRIPTION_ID": simulatedSubscription}[name] },
		Token:     func(context.Context) (string, error) { return "simulated", nil },
		Transport: sim,
	}, resourceGroup)
	if err != nil {
		return nil, err
	}
	return site.run(ctx)
}

func simulatedAnswers(t *testing.T, opts armsim.Options) (answers map[string]string) {
	synctest.Test(t, func(t *testing.T) {
		var err error
		if answers, err = simulate(t.Context(), newSimulator(t, opts), "trial-rg"); err != nil {
			t.Fatalf("on the simulator: %v", err)
		}
	})
	return answers
}

// table lists the questions that were answered, the differences first. Answers
// hold statuses, codes and the suite's own words, and so no id.
func table(answers, expected map[string]string) string {
	if len(answers) == 0 {
		return ""
	}
	var different, same []string
	for _, q := range questions {
		switch answer, asked := answers[q.text]; {
		case !asked:
		case answer == expected[q.text]:
			same = append(same, q.text+"\t"+answer+"\tthe same")
		default:
			different = append(different, q.text+"\t"+answer+"\t"+expected[q.text])
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Azure and the simulator differ on %d of %d questions, and %d got no answer.\n\n",
		len(different), len(questions), len(questions)-len(answers))
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "Question\tAzure\tSimulator")
	for _, row := range append(different, same...) {
		fmt.Fprintln(columns, row)
	}
	_ = columns.Flush() // a strings.Builder takes everything
	return text.String()
}
