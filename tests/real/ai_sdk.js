// Two streamed turns with the Vercel AI SDK. Prints the parts of each as a line of JSON.
// Usage: node ai_sdk.js anthropic|openai BASE_URL
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { streamText } from "ai";

const [vendor, baseURL] = process.argv.slice(2);
const provider = { anthropic: createAnthropic, openai: createOpenAI }[vendor]({ baseURL, apiKey: "dummy" });
const hosted = provider.tools.webSearch_20250305 ?? provider.tools.webSearch;
const messages = [];

for (const content of ["Why are there tides?", "Again."]) {
  messages.push({ role: "user", content });
  const turn = streamText({
    model: provider("small-model"),
    tools: { web_search: hosted({}) },
    messages,
    maxOutputTokens: 1000,
    maxRetries: 0,
  });
  const parts = [];
  for await (const part of turn.fullStream) {
    if (part.type === "error") throw part.error;
    parts.push(part);
  }
  console.log(JSON.stringify(parts));
  messages.push(...(await turn.response).messages);
}
