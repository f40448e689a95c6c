package armsim_test

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestAnNSGListsTheSubnetsAndInterfacesThatNameIt(t *testing.T) {
	const (
		resourceGroup = "/subscriptions/s/resourceGroups/rg"
		network       = resourceGroup + "/providers/Microsoft.Network"
		first         = network + "/networkSecurityGroups/first"
		second        = network + "/networkSecurityGroups/second"
		subnet        = network + "/virtualNetworks/v/subnets/app"
		nic           = network + "/networkInterfaces/vm"
	)
	sim := armsim.New(armsim.Options{})
	put := func(id, properties string) {
		t.Helper()
		if err := sim.Put([]byte(`{"id": "` + id + `", "properties": {` + properties + `}}`)); err != nil {
			t.Fatal(err)
		}
	}
	want := func(id, text string, isThere bool) {
		t.Helper()
		if body, _ := sim.Get(id); strings.Contains(string(body), text) != isThere {
			t.Errorf("want %s (there: %t) in %s", text, isThere, body)
		}
	}
	put(first, "")
	put(second, "")
	put(subnet, `"networkSecurityGroup": {"id": "`+first+`"}`)
	put(nic, `"networkSecurityGroup": {"id": "`+first+`"}`)
	want(first, `"subnets":[{"id":"`+subnet+`"}]`, true)
	want(first, `"networkInterfaces":[{"id":"`+nic+`"}]`, true)

	put(subnet, `"networkSecurityGroup": {"id": "`+second+`"}`)
	if err := sim.Delete(nic); err != nil {
		t.Fatal(err)
	}
	want(first, `"subnets"`, false)
	want(first, `"networkInterfaces"`, false)
	want(second, subnet, true)
	want(resourceGroup, `"name":"rg"`, true)
}
