package module

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat"
)

// promptTokens stands for the instructions that go with every question.
const promptTokens = 200

// bill records the usage of a run that has just finished. Four bytes of text count
// as one token. A run that never started has used no tokens.
func (m *Module) bill(r *run) {
	if r.answer != nil {
		input, outputBytes := promptTokens+len(r.question)/4, 0
		for _, call := range r.answer.Calls {
			input += 20 * call.Rows
		}
		for _, delta := range r.answer.Deltas[:r.deltasSent.Load()] {
			outputBytes += len(delta)
		}
		r.Usage.InputTokens, r.Usage.OutputTokens = int64(input), int64(outputBytes+3)/4
		r.Usage.Cost.Decimal = cost(r.ModelID, r.Usage.InputTokens, r.Usage.OutputTokens)
	}
	m.addUsage(aichat.Usage{
		Day: r.FinishedAt.Format(time.DateOnly), AgentID: r.AgentID, ModelID: r.ModelID, Runs: 1,
		InputTokens: r.Usage.InputTokens, OutputTokens: r.Usage.OutputTokens, Cost: r.Usage.Cost.Decimal, Currency: billingCurrency,
	})
}

func cost(modelID string, input, output int64) decimal.Decimal {
	model := modelNamed(modelID)
	return model.InputPrice.Decimal.Mul(decimal.New(input, -6)).Add(model.OutputPrice.Decimal.Mul(decimal.New(output, -6)))
}

func usageID(u *aichat.Usage) string {
	return u.Day + "\x00" + u.AgentID + "\x00" + u.ModelID + "\x00" + u.Currency
}

func (m *Module) addUsage(u aichat.Usage) {
	id := usageID(&u)
	if row := m.usage.get(id); row != nil {
		row.Runs, row.Cost = row.Runs+u.Runs, row.Cost.Add(u.Cost)
		row.InputTokens, row.OutputTokens = row.InputTokens+u.InputTokens, row.OutputTokens+u.OutputTokens
		return
	}
	if m.usage.len() == maxUsageRows {
		m.usage.remove(usageID(m.usage.oldest()))
	}
	m.usage.put(id, new(u))
}

func (m *Module) usageRows() []aichat.Usage       { return m.usage.rows() }
func (m *Module) feedbackRows() []aichat.Feedback { return m.feedback.rows() }

func (m *Module) runRows() []aichat.RunSummary {
	rows := rowsOf(&m.runs, func(r *run) aichat.RunSummary {
		return aichat.RunSummary{
			ID: r.ID, ConversationID: r.ConversationID, Login: r.Login, AgentID: r.AgentID, ModelID: r.ModelID,
			State: r.State, ErrorCode: r.ErrorCode, Usage: r.Usage, CreatedAt: r.CreatedAt, FinishedAt: r.FinishedAt,
		}
	})
	if m.backdated {
		slices.SortStableFunc(rows, func(a, b aichat.RunSummary) int { return a.CreatedAt.Compare(b.CreatedAt) })
	}
	return rows
}

// getRunDetails is the only way to read another session's run.
func (c *call) getRunDetails(p runRef) (runDetailsReply, error) {
	r, err := c.runs.find("run", p.ID)
	if err != nil {
		return runDetailsReply{}, err
	}
	return r.details(c.Dialect.Load()), nil
}

// addFeedback keeps one vote for each answer: a second replaces the first.
func (c *call) addFeedback(p aichat.AddFeedbackParams) (none aichat.FeedbackReceipt, err error) {
	r := c.messages[p.MessageID]
	switch {
	case p.Rating != aichat.RatingUp && p.Rating != aichat.RatingDown:
		return none, invalid(`"rating" must be 1 or -1`)
	case r == nil:
		return none, notFound("message", p.MessageID)
	case r.conversation.owner != c.owner:
		return none, errNotYours
	case p.MessageID != r.AnswerMessageID:
		return none, invalid(`"messageId" is a question's; an answer's is its run's "answerMessageId"`)
	}
	if err := checkSize("comment", p.Comment, maxNameBytes); err != nil {
		return none, err
	}
	if r.feedbackID == "" {
		r.feedbackID = c.newID("fbk_")
		c.history.resize(&r.charge, r.size())
	}
	c.feedback.put(r.feedbackID, &aichat.Feedback{
		ID: r.feedbackID, MessageID: p.MessageID, RunID: r.ID, Login: r.Login, Rating: p.Rating, Comment: p.Comment, CreatedAt: c.Now(),
	})
	return aichat.FeedbackReceipt{ID: r.feedbackID}, nil
}
