// The page's own words. German, Spanish and Arabic are model-translated, and no
// native speaker has checked them. Captions, numbers and dates in blocks come
// finished from the backend.

export const languages = { en: "English", de: "Deutsch", es: "Español", ar: "العربية" };

// Each row is in the order of languages.
const words = {
  product: ["Trading assistant", "Handelsassistent", "Asistente de trading", "مساعد التداول"],
  signInHint: ["Open a link that the backend printed, or enter its code.", "Öffnen Sie einen Link, den das Backend ausgegeben hat, oder geben Sie den Code ein.", "Abre un enlace que haya mostrado el servidor o introduce su código.", "افتح رابطًا طبعه الخادم أو أدخل رمزه."],
  code: ["Access code", "Zugangscode", "Código de acceso", "رمز الدخول"],
  signIn: ["Sign in", "Anmelden", "Iniciar sesión", "تسجيل الدخول"],
  signOut: ["Sign out", "Abmelden", "Cerrar sesión", "تسجيل الخروج"],
  account: ["Account", "Konto", "Cuenta", "الحساب"],
  language: ["Language", "Sprache", "Idioma", "اللغة"],
  conversations: ["Conversations", "Unterhaltungen", "Conversaciones", "المحادثات"],
  newChat: ["New conversation", "Neue Unterhaltung", "Nueva conversación", "محادثة جديدة"],
  untitled: ["Untitled", "Ohne Titel", "Sin título", "بلا عنوان"],
  more: ["Show more", "Mehr anzeigen", "Mostrar más", "عرض المزيد"],
  earlier: ["Earlier messages", "Frühere Nachrichten", "Mensajes anteriores", "رسائل أقدم"],
  welcome: ["What would you like to know?", "Was möchten Sie wissen?", "¿Qué quieres saber?", "ماذا تريد أن تعرف؟"],
  suggestBalance: ["What is my balance?", "Wie hoch ist mein Kontostand?", "¿Cuál es mi saldo?", "ما هو رصيدي؟"],
  suggestPositions: ["Show my open positions", "Meine offenen Positionen", "Muestra mis posiciones abiertas", "اعرض صفقاتي المفتوحة"],
  suggestMonth: ["How did I trade this month?", "Wie lief mein Handel diesen Monat?", "¿Cómo he operado este mes?", "كيف كان تداولي هذا الشهر؟"],
  suggestTerm: ["What is a margin call?", "Was ist ein Margin Call?", "¿Qué es una llamada de margen?", "ما هو نداء الهامش؟"],
  placeholder: ["Ask about your account", "Fragen Sie zu Ihrem Konto", "Pregunta sobre tu cuenta", "اسأل عن حسابك"],
  send: ["Send", "Senden", "Enviar", "إرسال"],
  stop: ["Stop", "Anhalten", "Detener", "إيقاف"],
  disclaimer: ["AI answers can be wrong and are not investment advice.", "KI-Antworten können falsch sein und sind keine Anlageberatung.", "Las respuestas de la IA pueden ser erróneas y no son asesoramiento de inversión.", "قد تكون إجابات الذكاء الاصطناعي خاطئة وليست نصيحة استثمارية."],
  voteUp: ["Helpful", "Hilfreich", "Útil", "مفيد"],
  voteDown: ["Not helpful", "Nicht hilfreich", "No es útil", "غير مفيد"],

  queued: ["Waiting for a turn…", "In der Warteschlange …", "En espera…", "في الانتظار…"],
  started: ["Thinking…", "Denkt nach …", "Pensando…", "جارٍ التفكير…"],
  gap: ["Fetching the rest of the answer…", "Der Rest der Antwort wird geladen …", "Obteniendo el resto de la respuesta…", "جارٍ جلب بقية الإجابة…"],
  reconnecting: ["Reconnecting…", "Verbindung wird wiederhergestellt …", "Reconectando…", "جارٍ إعادة الاتصال…"],
  cancelled: ["Stopped. This answer is incomplete.", "Angehalten. Diese Antwort ist unvollständig.", "Detenida. Esta respuesta está incompleta.", "تم الإيقاف. هذه الإجابة غير مكتملة."],
  failed: ["The assistant could not finish this answer.", "Der Assistent konnte diese Antwort nicht abschließen.", "El asistente no pudo terminar esta respuesta.", "تعذّر على المساعد إكمال هذه الإجابة."],
  unanswered: ["This question was not answered.", "Diese Frage wurde nicht beantwortet.", "Esta pregunta no se respondió.", "لم تتم الإجابة عن هذا السؤال."],

  tool: ["Platform data", "Plattformdaten", "Datos de la plataforma", "بيانات المنصة"],
  "tool.get_account_balance": ["Account balance", "Kontostand", "Saldo de la cuenta", "رصيد الحساب"],
  "tool.get_account_info": ["Account details", "Kontodaten", "Datos de la cuenta", "تفاصيل الحساب"],
  "tool.get_open_trades": ["Open positions", "Offene Positionen", "Posiciones abiertas", "الصفقات المفتوحة"],
  "tool.get_trades_history": ["Trade history", "Handelshistorie", "Historial de operaciones", "سجل التداول"],
  "tool.get_symbol": ["Instrument", "Instrument", "Instrumento", "الأداة المالية"],

  "error.badRequest": ["The request was not understood.", "Die Anfrage wurde nicht verstanden.", "No se entendió la solicitud.", "لم يُفهم الطلب."],
  "error.wrongCode": ["That code opens no account.", "Dieser Code gehört zu keinem Konto.", "Ese código no abre ninguna cuenta.", "هذا الرمز لا يفتح أي حساب."],
  "error.signedOut": ["Your session has ended.", "Ihre Sitzung ist beendet.", "Tu sesión ha terminado.", "انتهت جلستك."],
  "error.notFound": ["This conversation was not found.", "Diese Unterhaltung wurde nicht gefunden.", "No se encontró esta conversación.", "لم يُعثر على هذه المحادثة."],
  "error.busy": ["Another question is still being answered.", "Eine andere Frage wird noch beantwortet.", "Aún se está respondiendo otra pregunta.", "ما زالت الإجابة عن سؤال آخر جارية."],
  "error.tooLong": ["The question is too long.", "Die Frage ist zu lang.", "La pregunta es demasiado larga.", "السؤال طويل جدًا."],
  "error.rateLimited": ["Too many requests. Try again in a moment.", "Zu viele Anfragen. Versuchen Sie es gleich noch einmal.", "Demasiadas solicitudes. Inténtalo en un momento.", "طلبات كثيرة جدًا. حاول مجددًا بعد قليل."],
  "error.refused": ["The platform refused this account's token.", "Die Plattform hat das Token dieses Kontos abgelehnt.", "La plataforma rechazó el token de esta cuenta.", "رفضت المنصة رمز هذا الحساب."],
  "error.unavailable": ["The assistant is unavailable. Try again.", "Der Assistent ist nicht erreichbar. Versuchen Sie es erneut.", "El asistente no está disponible. Inténtalo de nuevo.", "المساعد غير متاح. حاول مجددًا."],
  "error.offline": ["There is no connection.", "Keine Verbindung.", "No hay conexión.", "لا يوجد اتصال."],
};

export const languageOf = (locale) => locale.split("-")[0];

/** The first of the browser's locales that the page has words for, with its region. */
export const preferredLocale = (language) =>
  navigator.languages.find((l) => (language ? languageOf(l) === language : languageOf(l) in languages)) ?? language ?? "en";

export function t(key) {
  const column = Object.keys(languages).indexOf(languageOf(document.documentElement.lang));
  return words[key]?.[Math.max(column, 0)];
}

export function setLanguage(locale, direction = languageOf(locale) === "ar" ? "rtl" : "ltr") {
  Object.assign(document.documentElement, { lang: locale, dir: direction });
  document.title = t("product");
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = t(node.dataset.text);
  for (const node of document.querySelectorAll("[data-label]")) {
    node.ariaLabel = t(node.dataset.label);
    if (node.matches("button")) node.title = node.ariaLabel;
    if (node.matches("textarea")) node.placeholder = node.ariaLabel;
  }
}
