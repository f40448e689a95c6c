package azure

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// putMembers gives the subnet apps the resources as its members, and more properties.
func (r *logRig) putMembers(more string, ids ...string) {
	var addresses []string
	for _, id := range ids {
		addresses = append(addresses, fmt.Sprintf(`{"id":"%s/ipConfigurations/1"}`, id))
	}
	r.putResource(testNetwork, fmt.Sprintf(`"properties":{"subnets":[{"id":%q,"properties":{%s"ipConfigurations":[%s]}}]}`,
		testSubnet, more, strings.Join(addresses, ",")))
}

func (r *logRig) putWorkingLog(target string) {
	r.putResource(testWatcher+"/flowLogs/log", fmt.Sprintf(`"properties":{"targetResourceId":%q,"enabled":true}`, target))
}

func TestInterfacesAreListed(t *testing.T) {
	const count = 600
	var ids, interfaces []string
	for i := range count {
		id := fmt.Sprintf("/subscriptions/sub/resourceGroups/rg%d/providers/%s/nic%d", i%2, interfaceType, i)
		ids = append(ids, id)
		interfaces = append(interfaces, fmt.Sprintf(`{"id":%q,"properties":{"macAddress":"%012X","virtualMachine":{}}}`, id, i))
	}
	for _, c := range []struct {
		name, forbidden      string
		requests, interfaces int
		blindSpots           int
	}{
		{name: "a role on the subscription", forbidden: "nothing", requests: 1, interfaces: count},
		{name: "a role on each resource group", forbidden: "/sub/providers/", requests: 3, interfaces: count},
		{name: "no role", forbidden: "/", requests: 3, blindSpots: 1},
	} {
		simulateLogs(t, c.name, func(t *testing.T, r *logRig) {
			r.putMembers("", ids...)
			r.putWorkingLog(testNetwork)
			r.front = func(w http.ResponseWriter, q *http.Request) bool {
				switch {
				case !strings.HasSuffix(q.URL.Path, "/networkInterfaces"):
					return false
				case strings.Contains(q.URL.Path, c.forbidden):
					http.Error(w, `{"error":{"code":"AuthorizationFailed"}}`, http.StatusForbidden)
				default:
					fmt.Fprintf(w, `{"value":[%s]}`, strings.Join(interfaces, ","))
				}
				return true
			}
			got, err := r.Logging(t.Context(), attachedTo([]string{testSubnet}, nil))
			must(t, err)
			equal(t, "requests", len(r.sent("/networkInterfaces")), c.requests)
			equal(t, "interfaces", len(got.Interfaces), c.interfaces)
			equal(t, "blind spots", len(got.BlindSpots), c.blindSpots)
		})
	}
}

func TestAScaleSetInMicrosoftsSubscriptionIsNotAskedFor(t *testing.T) {
	simulateLogs(t, "gateway", func(t *testing.T, r *logRig) {
		r.putMembers("", "/subscriptions/microsoft/resourceGroups/ARMRG/providers/"+scaleSetType+"/gw/virtualMachines/0/networkInterfaces/eth")
		r.putWorkingLog(testNetwork)
		got, err := r.Logging(t.Context(), attachedTo([]string{testSubnet}, nil))
		must(t, err)
		equal(t, "blind spots", got.BlindSpots, []string{"subnet apps holds a service that Azure manages"})
		equal(t, "requests", len(r.sent("/subscriptions/microsoft/")), 0)
	})
}

func TestOnlyAnNSGFlowLogMissesANetworkGateway(t *testing.T) {
	for target, blindSpots := range map[string]int{web.String(): 1, testNetwork: 0} {
		simulateLogs(t, lastName(target), func(t *testing.T, r *logRig) {
			r.putMembers("", inNetwork+"virtualNetworkGateways/vpn")
			r.putWorkingLog(target)
			got, err := r.Logging(t.Context(), attachedTo([]string{testSubnet}, nil))
			must(t, err)
			equal(t, "blind spots", len(got.BlindSpots), blindSpots)
		})
	}
}

func TestServiceEndpointsGiveTheirTags(t *testing.T) {
	simulateLogs(t, "two", func(t *testing.T, r *logRig) {
		r.putMembers(`"serviceEndpoints":[{"service":"Microsoft.Storage.Global"},{"service":"Microsoft.KeyVault"}],`)
		got, err := r.Logging(t.Context(), attachedTo([]string{testSubnet}, nil))
		must(t, err)
		equal(t, "tags", got.ServiceEndpoints, []string{"Storage", "AzureKeyVault"})
	})
}
