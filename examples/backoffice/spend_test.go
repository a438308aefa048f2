package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
)

func usage(day, agent, cost, currency string) aichat.Usage {
	return aichat.Usage{
		Day: day, AgentID: agent, ModelID: "m", Runs: 1, InputTokens: 20, OutputTokens: 3,
		Cost: decimal.RequireFromString(cost), Currency: currency,
	}
}

func TestTotalsAreExactAndByCurrency(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	require.NoError(t, mock.AddUsage(
		usage("2028-01-31", "a", "5", "USD"),
		usage("2028-02-29", "=1+1", "0.2", "USD"),
		usage("2028-02-01", "b", "12345678901.000000000001", "USD"),
		usage("2028-02-01", "a", "0.1", "USD"),
		usage("2028-02-02", "a", "-0.5", "EUR"),
		usage("2028-03-01", "a", "5", "USD"),
	))
	for _, url := range []string{mock.TCPURL, mock.RESTURL} {
		out, err := backoffice(t, url, mockserver.ManagerToken, "", "spend", "2028-02")
		require.NoError(t, err)
		assert.Equal(t, `day,agent,model,runs,input_tokens,output_tokens,cost,currency
2028-02-01,a,m,1,20,3,0.1,USD
2028-02-01,b,m,1,20,3,12345678901.000000000001,USD
2028-02-02,a,m,1,20,3,-0.5,EUR
2028-02-29,'=1+1,m,1,20,3,0.2,USD
total,,,1,20,3,-0.5,EUR
total,,,3,60,9,12345678901.300000000001,USD
`, strings.ReplaceAll(out, "\r\n", "\n"))
	}
}

func TestAMonthIsWrittenWholeOrNotAtAll(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	for n := range 1000 {
		require.NoError(t, mock.AddUsage(usage("2026-09-15", fmt.Sprint("agent", n), "0.001", "USD")))
	}
	out, err := backoffice(t, mock.RESTURL, mockserver.ManagerToken, "", "spend", "2026-09")
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(out, "\ntotal,,,1000,20000,3000,1,USD\r\n"))

	mock.AddFault(mockserver.Fault{Action: mockserver.Fail, Command: "MngGetAIUsageByFilter", Skip: 2, Status: http.StatusForbidden})
	out, err = backoffice(t, mock.RESTURL, mockserver.ManagerToken, "", "spend", "2026-09")
	require.ErrorIs(t, err, aichat.ErrForbidden)
	assert.Empty(t, out)
}

func TestAServerThatIgnoresTheFilter(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{Hooks: mockserver.Hooks{Request: ignoreFilters}})
	require.NoError(t, mock.AddUsage(usage("2026-08-31", "a", "1", "USD")))
	_, err := backoffice(t, mock.TCPURL, mockserver.ManagerToken, "", "spend", "2026-09")
	require.ErrorContains(t, err, "2026-08-31")
}
