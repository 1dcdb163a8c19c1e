import "./lobby.css";
import { Card, Rank } from "guandan/v1/cards_pb";
import { CardFace } from "../cards/CardFace";
import { accountToken, botStrategy, PRESETS, playerName, preset, STRATEGIES } from "../storage";
import { Button, Select, TextField } from "../ui/controls";
import { Page } from "../ui/Page";
import { words } from "../words";
import { Listings } from "./Listings";
import { DEFAULT_PACE_MS, playWithBots } from "./openTable";

const SHOWCASE = [Card.SJ, Card.DQ, Card.CK, Card.SA, Card.H2, Card.HR];

export function Lobby() {
  const t = words();
  function forgetToken() {
    accountToken.value = "";
  }
  return (
    <Page>
      <section class="hero">
        <div class="showcase" aria-hidden="true">
          {SHOWCASE.map((card, index) => (
            <span key={card} style={{ "--turn": index - (SHOWCASE.length - 1) / 2 }}>
              <CardFace card={card} level={Rank.TWO} />
            </span>
          ))}
        </div>
        <div class="welcome">
          <h1>{t.title}</h1>
          <p class="muted">{t.tagline}</p>
          <div class="fields">
            <NameField />
            <PresetField />
            <BotField />
          </div>
          <div class="buttons">
            <Button
              class="primary"
              onClick={() => playWithBots({ rules: { preset: preset.value }, paceMs: DEFAULT_PACE_MS })}
            >
              {t.quickPlay}
            </Button>
            <a class="button" href="#/new">
              {t.newTable}
            </a>
            {accountToken.value && <Button onClick={forgetToken}>{t.forgetToken}</Button>}
          </div>
        </div>
      </section>
      <Listings />
    </Page>
  );
}

export function NameField() {
  return <TextField label={words().yourName} value={playerName} placeholder={words().defaultName} />;
}

export function PresetField() {
  const t = words();
  return <Select label={t.rules} value={preset} options={PRESETS} name={(key) => t.presets[key]} />;
}

export function BotField() {
  const t = words();
  return <Select label={t.botStrength} value={botStrategy} options={STRATEGIES} name={(key) => t.strategies[key]} />;
}
